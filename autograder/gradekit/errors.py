"""The one error that users see."""


class GradekitError(Exception):
    """A problem that the user can fix. The message names the file, the cause and the next step."""
