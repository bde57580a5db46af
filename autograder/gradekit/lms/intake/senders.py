"""Decide which student, or which group, each sender in a download is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from gradekit.errors import GradekitError
from gradekit.lms.identity.directory import Directory, Match, Source
from gradekit.lms.identity.groups import Groups, spelling
from gradekit.lms.identity.people import Person, fold, names_agree
from gradekit.lms.identity.reassign import Moves, reassign
from gradekit.lms.intake.download import Attempt, Download
from gradekit.lms.intake.report import CollectReport
from gradekit.lms.intake.upload import may_be_work
from gradekit.lms.system import System
from gradekit.model.person_keys import OFFICIAL, Key
from gradekit.store.course import Course
from gradekit.store.receipts import read_receipts

_HOW_TO_GROUP = "give a file of the groups with --roster"


class Senders:
    """After `identify`, `attempts` holds each student's. A group's are given to every member."""

    def __init__(
        self,
        course: Course,
        db: sa.Connection,
        assignment: str,
        download: Download,
        report: CollectReport,
    ) -> None:
        self._course, self._db, self._assignment = course, db, assignment
        self._download, self._report = download, report
        self.directory, self._groups = Directory(course, db), Groups(course, db, assignment)
        self.attempts: dict[str, list[Attempt]] = defaultdict(list)
        self.certain: set[str] = set()
        self._has_list = any(map(self.directory.is_listed, self.directory.names))
        self._receipts = read_receipts(db, assignment)
        self._sent_before = {
            str(Person.stored(r.sender_name, r.sender_keys)): s for s, r in self._receipts.items()
        }
        # Canvas keeps an attachment's number when anonymous marking ends.
        self._anonymous = {
            r.sequence: r for r in self._receipts.values() if r.sequence and not r.sender_name
        }
        self._found_groups: dict[str, list[str]] = {}
        self._moves: Moves = {}

    def identify(self, told: Sequence[tuple[str, str]]) -> None:
        """`told` pairs a sender with a student. A sender with several students is their group."""
        senders: dict[object, list[Attempt]] = defaultdict(list)
        for attempt in self._download.attempts:
            senders[attempt.person.identity].append(attempt)
        people = [attempts[0].person for attempts in senders.values()]
        told_groups = self._take_advice(people, told)
        student_of = {}
        for attempts, match in zip(senders.values(), self._matches(people), strict=True):
            person = attempts[0].person
            if group := told_groups.get(person.identity) or self._group_of(attempts[0], match):
                self._give_to_group(attempts, match, *group)
            elif why := self._doubt(attempts, match):
                files = (entry.origin for attempt in attempts for entry in attempt.entries)
                advice = f'to place it, add --match "{person.handle}=STUDENT"'
                self._report.unplaced += [f"{file}: {why}; {advice}" for file in files]
            else:
                student_of[person.identity] = self._give_to_student(attempts, match)
        self._save_groups(student_of)
        self._report.moved = reassign(
            self._course, self._db, self.directory, self._assignment, self._moves
        )

    def _take_advice(
        self, people: list[Person], told: Sequence[tuple[str, str]]
    ) -> dict[object, tuple[str, list[str]]]:
        students: dict[int, set[str]] = defaultdict(set)
        for typed, student in told:
            named = [i for i, person in enumerate(people) if fold(person.handle) == fold(typed)]
            named = named or [i for i, one in enumerate(people) if fold(one.name) == fold(typed)]
            if len(named) != 1:
                raise GradekitError(
                    f"--match {typed}={student}: {'more than one sender' if named else 'nobody'} "
                    f"in the download is {typed!r}. Run without --match to see what each unplaced "
                    "sender is called."
                )
            students[named[0]].add(self.directory.require(student))
        groups: dict[object, tuple[str, list[str]]] = {}
        for position, members in students.items():
            person = people[position]
            first = next(a for a in self._download.attempts if a.person is person)
            if len(members) > 1 or self._groups.find(first.group_name):
                groups[person.identity] = first.group_name or person.handle, sorted(members)
            if len(members) == 1:
                self.directory.enrol(person, min(members), Source.TA)
        return groups

    def _matches(self, people: list[Person]) -> list[Match]:
        if self._download.lms is not System.MOODLE:
            return self.directory.identify(people)
        occupied = {s for s, receipt in self._receipts.items() if Key.MOODLE in receipt.sender_keys}
        matches = self.directory.identify(people, occupied)
        for person, match in zip(people, matches, strict=True):
            if (before := self._sent_before.get(str(person))) in self.directory.names:
                match.student = match.student or before
        return matches

    def _group_of(self, attempt: Attempt, match: Match) -> tuple[str, list[str]] | None:
        """The group that the sender's name means, unless it is a listed student's own name."""
        group, student = self._groups.find(attempt.group_name), match.student
        if group and student and self.directory.is_listed(student):
            called = self.directory.names[student] or student
            by_id = Key.CANVAS in attempt.person.keys or Key.BRIGHTSPACE in attempt.person.keys
            if not by_id or student not in group[1] or names_agree(attempt.group_name, called):
                return None
        return group

    def _give_to_group(
        self, attempts: list[Attempt], match: Match, name: str, members: list[str]
    ) -> None:
        """An id on the files is one member's at most, so the other members' copies have none."""
        self._found_groups[name] = members
        for member in members:
            own = member == match.student and Key.CANVAS in attempts[0].person.keys
            self.attempts[member] += [
                a if own else replace(a, person=Person(name)) for a in attempts
            ]
        self.certain.update(members)

    def _give_to_student(self, attempts: list[Attempt], match: Match) -> str:
        person, directory, report = attempts[0].person, self.directory, self._report
        student = directory.enrol(person, match.student, Source.DOWNLOAD)
        if person.name and (earlier := self._anonymous.get(attempts[0].sequence or 0)):
            directory.enrol(Person.stored("", earlier.sender_keys), student, Source.DOWNLOAD)
        if (others := self.attempts[student]) and others[0].person.keys:
            report.notes.append(
                f"{student}: is taken to be both {others[0].person} and {person}; if they are "
                "two people, say which is which with --match"
            )
        if match.certain:
            self.certain.add(student)
        elif directory.is_listed(student):
            report.by_name.append(f"{person} is {student}")
        elif self._has_list:
            report.unlisted.append(directory.describe(student))
        name, own = attempts[0].group_name, (directory.names[student], student)
        by_id = self._download.lms in (System.CANVAS, System.BRIGHTSPACE)
        if by_id and not any(names_agree(name, called) for called in own):
            report.notes.append(
                f"{student}: sent work under the name {name}; if that is a group, {_HOW_TO_GROUP}"
            )
            if self._download.lms is System.BRIGHTSPACE:  # their own page would go to the group
                attempts = [replace(attempt, reply_prefix="") for attempt in attempts]
        self.attempts[student] += attempts
        return student

    def _doubt(self, attempts: list[Attempt], match: Match) -> str:
        """Why a sender can be given neither to a student nor a new place in the class."""
        person, lms = attempts[0].person, self._download.lms
        if match.student:
            return ""
        if lms is System.GITHUB:
            return f"no student or group is {person.handle} in GitHub Classroom's roster (--roster)"
        if lms is System.MOODLE and not person.keys[Key.MOODLE].isdigit():
            return "only this assignment's worksheet says who is in that group (--roster)"
        listed = any(map(self.directory.is_listed, match.rivals))
        if match.rivals and (
            lms is System.FOLDER or (listed and not person.keys.keys() & OFFICIAL)
        ):
            worksheet = " (`roster` on this assignment's worksheet settles it)"
            return f"it could be by {' or '.join(match.rivals)}" + worksheet * (
                lms is System.MOODLE
            )
        if lms is System.FOLDER:
            entries = [entry for attempt in attempts for entry in attempt.entries]
            in_folder = any(f"{person.name}/" in entry.origin for entry in entries)
            work = any(may_be_work(entry.name) for entry in entries)
            if not ((in_folder and work) if self._has_list else (in_folder or work)):
                return f"no student is called {person.name}"
        return ""

    def _save_groups(self, student_of: dict[tuple[tuple[str, str], ...], str]) -> None:
        groups = list(self._found_groups.items())
        for name, people in self._download.groups:
            members = {student_of[p.identity] for p in people if p.identity in student_of}
            groups.append((name, sorted(members)))
        self._groups.forget_unnamed(self.attempts)
        stand_ins = {  # groups that were taken for students, before their members were known
            spelling(receipt.sender_name): student
            for student, receipt in self._receipts.items()
            if receipt.sender_name
            and student not in self.attempts
            and not self.directory.is_listed(student)
        }
        for name, students in groups:
            if students and (stand_in := stand_ins.get(spelling(name))):
                self._moves[self._assignment, stand_in] = students[0]
            self._groups.add(name, students)
            if len(students) > 1:
                self._report.groups.append(f"{name}: " * bool(name) + ", ".join(students))
        self._groups.save()
