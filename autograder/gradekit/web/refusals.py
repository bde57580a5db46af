"""The HTTP status of each kind of refusal."""

from gradekit.errors import GradekitError
from gradekit.model.site import Conflict, NotAllowed, NotFound, TooLarge, TooOften

_STATUSES = {NotAllowed: 403, NotFound: 404, Conflict: 409, TooLarge: 413, TooOften: 429}


def status_of(error: GradekitError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
