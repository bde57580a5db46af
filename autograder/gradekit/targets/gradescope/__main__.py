"""Print the marks of the submission in the folder that is given, as JSON."""

import json
import sys
from pathlib import Path

from gradekit.errors import GradekitError

sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]  # as in the command line

if __name__ == "__main__":
    from gradekit.targets.gradescope.grader import report

    try:
        print(json.dumps(report(Path(sys.argv[1]), own_machine="--own-machine" in sys.argv)))
    except GradekitError as error:
        sys.exit(f"Error: {error}")
