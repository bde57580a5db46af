"""Files on their way to and from the browser."""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path

from flask import abort
from werkzeug.datastructures import FileStorage
from werkzeug.utils import secure_filename

from gradekit.authoring.building.handout import zipped
from gradekit.errors import GradekitError
from gradekit.lms.intake.download import Entry
from gradekit.lms.intake.upload import Unusable, is_notebook, unpack
from gradekit.store.course import Course
from gradekit.store.files import MB, read_source
from gradekit.store.site.attempts import Upload
from gradekit.student.notebook_text import personal_notebook

LONGEST_NAME = 200


def read_upload(sent: Sequence[FileStorage], upload_mb: int, unpacked_mb: int) -> Upload:
    """A notebook, or a zip with one in it, within the limits that `collect` has."""
    sent = [file for file in sent if file.filename]
    if not sent:
        abort(400, "No file came. Choose your notebook. A script sends it in the field `file`.")
    if len(sent) > 1:
        abort(400, "Several files came. Put them in one zip, and hand that in.")
    content = sent[0].read()
    if len(content) > upload_mb * MB:
        abort(413)
    last_part = (sent[0].filename or "").replace("\\", "/").rpartition("/")[2]
    entry = Entry("", "", len(content), lambda: content).named(last_part[-LONGEST_NAME:])
    if not content:
        abort(400, f"{entry.name} is empty. Save your notebook again, and hand that in.")
    try:
        unpacked = unpack([entry], unpacked_mb)
    except Unusable:
        abort(
            400,
            f"{entry.name} is damaged, or unpacks to more than {unpacked_mb} MB. Make the zip "
            "again with only your own files, or hand in the notebook itself.",
        )
    if not any(name.endswith(".py") or is_notebook(name) for name in unpacked.files):
        abort(
            400,
            f"{entry.name} is not a notebook, or a readable zip with a notebook in it. Hand in "
            "the file whose name ends in .ipynb.",
        )
    if unpacked.refused:
        abort(400, f"Part of the zip cannot be taken ({unpacked.refused[0]}). Make it again.")
    return Upload(entry.name, content, unpacked.files)


def personal_release(course: Course, assignment: str, student: str) -> bytes:
    """The release as a zip, with the student's id filled in where the notebook draws variants."""
    files = read_source(course.release(assignment), course.ignore)
    if not files:
        raise GradekitError(f"{assignment} has no release. Run `gradekit build {assignment}`.")
    notebooks = {n: personal_notebook(c, student) for n, c in files.items() if n.endswith(".ipynb")}
    return zipped(assignment, files | notebooks)


class StaffUpload(contextlib.AbstractContextManager[Path]):
    """A file from staff, saved under its own name, as an LMS's names say what a file is."""

    def __init__(self, sent: FileStorage | None) -> None:
        if sent is None or not sent.filename:
            raise GradekitError("No file came. Choose one, and press the button again.")
        self._folder = tempfile.TemporaryDirectory(prefix="gradekit-upload-")
        name = secure_filename(sent.filename)[-LONGEST_NAME:]
        self._path = Path(self._folder.name, name or "upload")
        sent.save(self._path)

    def __enter__(self) -> Path:
        return self._path

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._folder.cleanup()
        if isinstance(error, GradekitError):  # name the file as its sender knows it
            raise GradekitError(str(error).replace(f"{self._folder.name}/", "")) from error
