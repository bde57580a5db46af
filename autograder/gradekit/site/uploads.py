"""What a student hands in, and what they download."""

from collections.abc import Iterable

from gradekit.authoring.building.handout import zipped
from gradekit.errors import GradekitError
from gradekit.lms.intake.download import Entry
from gradekit.lms.intake.upload import Unusable, is_notebook, unpack
from gradekit.model.site import Refusal, TooLarge
from gradekit.store.course import Course
from gradekit.store.files import MB, read_source
from gradekit.store.site.attempts import Upload
from gradekit.student.notebook_text import personal_notebook

LONGEST_NAME = 200


def read_upload(sent: Iterable[tuple[str, bytes]], upload_mb: int, unpacked_mb: int) -> Upload:
    """A notebook, or a zip with one in it, within the limits that `collect` has."""
    if not (files := list(sent)):
        raise Refusal("No file came. Choose your notebook. A script sends it in the field `file`.")
    if len(files) > 1:
        raise Refusal("Several files came. Put them in one zip, and hand that in.")
    filename, content = files[0]
    if len(content) > upload_mb * MB:
        raise TooLarge(upload_mb)
    last_part = filename.replace("\\", "/").rpartition("/")[2]
    entry = Entry("", "", len(content), lambda: content).named(last_part[-LONGEST_NAME:])
    if not content:
        raise Refusal(f"{entry.name} is empty. Save your notebook again, and hand that in.")
    try:
        unpacked = unpack([entry], unpacked_mb)
    except Unusable:
        raise Refusal(
            f"{entry.name} is damaged, or unpacks to more than {unpacked_mb} MB. Make the zip "
            "again with only your own files, or hand in the notebook itself."
        ) from None
    if not any(name.endswith(".py") or is_notebook(name) for name in unpacked.files):
        raise Refusal(
            f"{entry.name} is not a notebook, or a readable zip with a notebook in it. Hand in "
            "the file whose name ends in .ipynb."
        )
    if unpacked.refused:
        raise Refusal(f"Part of the zip cannot be taken ({unpacked.refused[0]}). Make it again.")
    return Upload(entry.name, content, unpacked.files)


def personal_release(course: Course, assignment: str, student: str) -> bytes:
    """The release as a zip, with the student's id filled in where the notebook draws variants."""
    files = read_source(course.release(assignment), course.ignore)
    if not files:
        raise GradekitError(f"{assignment} has no release. Run `gradekit build {assignment}`.")
    notebooks = {n: personal_notebook(c, student) for n, c in files.items() if n.endswith(".ipynb")}
    return zipped(assignment, files | notebooks)
