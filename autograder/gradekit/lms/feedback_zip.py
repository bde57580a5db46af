"""The zip of feedback pages that Canvas, Moodle and Brightspace take back."""

import zipfile
from collections import Counter
from pathlib import Path

from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.receipts import read_receipts


def write_feedback_zip(course: Course, assignment_name: str) -> Path | None:
    """Pack the pages in feedback/. None if there are none, or if the LMS takes no zip."""
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        receipts = [r for r in read_receipts(db, assignment_name).values() if r.reply_prefix]
    if not receipts:
        return None
    [(lms, _)] = Counter(receipt.lms for receipt in receipts).most_common(1)
    pages = {  # by name, as a group shares one
        f"{receipt.reply_prefix}{page.stem}-feedback.html": page
        for receipt in receipts
        if receipt.lms == lms
        for page in course.feedback(assignment_name, receipt.student_id).glob("*.html")
    }
    path = course.root / "exports" / f"{assignment_name}-feedback-{lms.lower()}.zip"
    if not pages:
        path.unlink(missing_ok=True)  # so that an earlier one is not uploaded by mistake
        return None
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    try:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for name, page in sorted(pages.items()):
                archive.write(page, name)
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
