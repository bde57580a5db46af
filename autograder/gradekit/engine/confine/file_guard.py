"""What keeps a session away from files that are not its own."""

from enum import StrEnum


class FileGuard(StrEnum):
    """Only a Gradescope bundle, which cannot choose its kernel, settles for less than Landlock."""

    LANDLOCK = "landlock"
    OWN_USER = "own user"  # root gives each session a user id of its own, and modes do the rest
    NONE = "none"  # system calls and resources are still limited
