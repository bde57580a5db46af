"""Live grading in a process of its own, so that receipts never wait for it.

The server sends it a line for each attempt. It ends when that pipe closes, however the server ends.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading

_RUN = "from gradekit.grading.live.process import main; main()"
RESTART_SECONDS = 2.0


class GradingProcess:
    """For the course in the working folder. If it dies, a new one finds the work on the disk."""

    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._reading, self._writing = os.pipe()
        os.set_blocking(self._writing, False)
        self._keeper = threading.Thread(target=self._keep_running, daemon=True)
        self._keeper.start()

    def arrived(self, assignment: str, student: str) -> None:
        # The pipe fills only if the process keeps failing to start, and each start searches.
        with contextlib.suppress(BlockingIOError):
            os.write(self._writing, json.dumps([assignment, student]).encode() + b"\n")

    def close(self) -> None:
        self._stopped.set()
        os.close(self._writing)
        self._keeper.join()
        os.close(self._reading)

    def _keep_running(self) -> None:
        while not self._stopped.is_set():
            subprocess.run(
                [sys.executable, "-P", "-c", _RUN],
                stdin=self._reading,
                start_new_session=True,  # Ctrl-C is for the server
            )
            self._stopped.wait(RESTART_SECONDS)


def main() -> None:
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]  # as in cli.main
    from gradekit.grading.live.service import LiveGrading
    from gradekit.store.course import Course
    from gradekit.store.gradebook import Gradebook

    course = Course.open()
    grading = LiveGrading(course, Gradebook(course))
    grading.start()
    for line in sys.stdin:
        grading.arrived(*json.loads(line))
    os._exit(0)  # at once: every write is whole or absent, and engines clear up after us
