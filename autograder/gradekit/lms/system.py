"""The systems that submissions and class lists come from."""

from enum import StrEnum


class System(StrEnum):
    """The values are shown to users, and stored with each submission."""

    BLACKBOARD = "Blackboard"
    BRIGHTSPACE = "Brightspace"
    CANVAS = "Canvas"
    CLASS_LIST = "class list"
    EXCHANGE = "nbgrader exchange"
    FOLDER = "folder"
    GITHUB = "GitHub Classroom"
    GRADESCOPE = "Gradescope"
    LTI = "LTI"
    MOODLE = "Moodle"
