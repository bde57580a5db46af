"""Find a student by id, email or name, however the name is ordered or accented."""

from gradekit.lms.identity.people import words
from gradekit.model.ipynb import Json
from gradekit.site.marking.open_assignment import OpenAssignment
from gradekit.store import gradebook as tables
from gradekit.store.standing import Student

MOST_MATCHES = 30
# Unicode does not split these into a plain letter and an accent.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)


def find(opened: OpenAssignment, typed: str) -> Json:
    """Everyone who matches, whether or not they have handed in. Exact matches come first."""
    submitted = set(opened.course.students_who_submitted(opened.assignment.name))
    with opened.gradebook.reading() as db:
        graded = opened.queues(db).graded
        people = {student: Student(student) for student in (*submitted, *opened.groups)}
        listed = db.execute(tables.students.select()).mappings()
        people |= {row["id"]: Student(**row) for row in listed}
    wanted = _words(typed)
    found = [person for person in people.values() if wanted and _matches(wanted, person)]
    found.sort(key=lambda person: (not _is_exact(wanted, person), words(person.name), person.id))
    listed_first = [(person, opened.submitter(person.id)) for person in found[:MOST_MATCHES]]
    return {
        "more": max(0, len(found) - MOST_MATCHES),
        "matches": [
            {
                "name": person.name,
                "id": person.id,
                "email": person.email or "",
                "exact": _is_exact(wanted, person),
                "alias": opened.alias(submitter) if submitter in graded else None,
                "submitted": submitter in submitted,
            }
            for person, submitter in listed_first
        ],
    }


def _words(text: str) -> list[str]:
    return sorted(word.translate(_PLAIN) for word in words(text))


def _ways_to_name(person: Student) -> list[str]:
    return [person.name, person.id, person.email or ""]


def _matches(wanted: list[str], person: Student) -> bool:
    """The words of a name are run together, so that "obrien" finds O'Brien."""
    known = " ".join("".join(words(way)) for way in _ways_to_name(person)).translate(_PLAIN)
    return all(word in known for word in wanted)


def _is_exact(wanted: list[str], person: Student) -> bool:
    return any(wanted == _words(way) for way in _ways_to_name(person))
