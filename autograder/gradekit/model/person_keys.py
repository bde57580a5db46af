"""The kinds of id by which outside systems know a person."""

from enum import StrEnum


class Key(StrEnum):
    """What identifies a person, the best choice for a student's id first. The values are stored."""

    ID = "id"  # from a plain class list: a login or a number
    LOGIN = "login"
    NUMBER = "number"
    EMAIL = "email"
    LABEL = "label"  # the name of a folder or file
    CANVAS = "canvas"
    BRIGHTSPACE = "brightspace"
    GITHUB = "github"  # a username
    MOODLE = "moodle"  # a participant number, which holds for one assignment


OFFICIAL = (Key.ID, Key.LOGIN, Key.NUMBER, Key.EMAIL)  # these mean the same in every system
