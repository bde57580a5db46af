"""The zip of feedback pages that Canvas, Moodle and Brightspace take back."""

import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from gradekit.lms.identity.directory import Directory
from gradekit.lms.identity.people import names_agree
from gradekit.lms.system import System
from gradekit.lms.vendors import canvas_reply, moodle
from gradekit.model.explanation import Explanations
from gradekit.reports.feedback import group_pages
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.receipts import Receipt, read_receipts
from gradekit.store.totals.group_work import read_groups


def write_feedback_zip(
    course: Course, assignment_name: str, explanations: Explanations | None = None
) -> Path | None:
    """Pack the pages in feedback/. None if there are none, or if the LMS takes no zip."""
    receipts = _receipts(course, assignment_name)
    if not receipts:
        return None
    path = course.root / "exports" / f"{assignment_name}-feedback-{receipts[0].lms.lower()}.zip"
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{path.name}.part")
    try:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in _replies(course, assignment_name, receipts, explanations or {}):
                archive.writestr(name, content)
        if archive.filelist:
            return draft.replace(path)
        path.unlink(missing_ok=True)  # so that an earlier one is not uploaded by mistake
        return None
    finally:
        draft.unlink(missing_ok=True)


def upload_advice(course: Course, assignment_name: str) -> list[str]:
    """What whoever uploads the zip has to know."""
    receipts = _receipts(course, assignment_name)
    lines = [moodle.UPLOAD_ORDER] if receipts and receipts[0].lms == System.MOODLE else []
    if left_out := [receipt.student_id for receipt in receipts if not _takes_reply(receipt)]:
        lines.append(
            f"{receipts[0].lms} cannot pass on a page from the zip to these students, so hand "
            f"theirs back another way: {', '.join(left_out)}"
        )
    return lines


def _receipts(course: Course, assignment: str) -> list[Receipt]:
    """Those from the LMS that most of the work came through, among the ones that take a zip."""
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        receipts = [receipt for _, receipt in sorted(read_receipts(db, assignment).items())]
    most = Counter(receipt.lms for receipt in receipts if receipt.reply_prefix).most_common(1)
    return [receipt for receipt in receipts if most and receipt.lms == most[0][0]]


def _takes_reply(receipt: Receipt) -> bool:
    if receipt.lms == System.CANVAS and receipt.reply_prefix:
        return canvas_reply.can_hold_pages(receipt.reply_prefix)
    return bool(receipt.reply_prefix)


def _recipients(
    course: Course, name: str, receipts: list[Receipt]
) -> tuple[list[Receipt], dict[str, str]]:
    """One receipt for each file to return, and the group's name for those that several will see."""
    audiences: dict[object, list[Receipt]] = defaultdict(list)
    for receipt in filter(_takes_reply, receipts):
        audiences[receipt.sequence or receipt.reply_prefix].append(receipt)
    senders, shared = [], {}
    with Gradebook(course) as gradebook, gradebook.reading() as db:
        names, groups = Directory(course, db).names, read_groups(course, db, name)
    for audience in audiences.values():
        paged = [r for r in audience if any(course.feedback(name, r.student_id).glob("*.html"))]
        for receipt in paged[:1]:
            senders.append(receipt)
            student, group = receipt.student_id, groups.get(receipt.student_id)
            # Canvas passes a member's file on to their group, which we may know only by name.
            suspected = group or not names_agree(receipt.sender_name, names.get(student, ""))
            if len(audience) > 1 or (receipt.lms == System.CANVAS and suspected):
                shared[student] = group.name if group else "Your group"
    return senders, shared


def _replies(
    course: Course, name: str, receipts: list[Receipt], explanations: Explanations
) -> Iterator[tuple[str, bytes]]:
    senders, shared = _recipients(course, name, receipts)
    for_groups = {}
    if shared:
        for_groups = group_pages(course, load_assignment(course, name), shared, explanations)
    for receipt in senders:
        if receipt.student_id in shared:
            pages = for_groups.get(receipt.student_id, {})
        else:
            files = sorted(course.feedback(name, receipt.student_id).glob("*.html"))
            pages = {file.stem: file.read_text("utf-8", "replace") for file in files}
        if receipt.lms != System.CANVAS:
            for title, page in pages.items():
                yield f"{receipt.reply_prefix}{title}-feedback.html", page.encode()
        elif pages:
            yield canvas_reply.as_attachment(receipt.reply_prefix, pages)
