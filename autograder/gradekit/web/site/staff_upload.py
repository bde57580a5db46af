"""A file that staff send through a form."""

import contextlib
import tempfile
from pathlib import Path

from werkzeug.datastructures import FileStorage
from werkzeug.utils import secure_filename

from gradekit.errors import GradekitError

LONGEST_NAME = 200


class StaffUpload(contextlib.AbstractContextManager[Path]):
    """It is saved under its own name, as an LMS's names say what a file is."""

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
