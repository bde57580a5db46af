"""Simulated students, and the files that each LMS would make of their work."""

import csv
import io
import json
import zipfile
from dataclasses import dataclass
from datetime import datetime, timedelta

from support import answer, autotest, make_course, save, written

from gradekit.lms.identity.roster import import_roster
from gradekit.lms.tables.export import export_into
from gradekit.model.assignment import Role
from gradekit.model.result import CellResult, Outcome, Result
from gradekit.store.assignments.register import register
from gradekit.store.assignments.source import load_assignment
from gradekit.store.course import Course
from gradekit.store.gradebook import Gradebook
from gradekit.store.results.fingerprint import Fingerprints
from gradekit.store.results.record import Entry, record
from gradekit.store.totals.nbgrader_columns import record_penalties
from gradekit.store.totals.timestamps import submitted_at

SOLVED = "### BEGIN SOLUTION\n{} = 1\n### END SOLUTION"
CELLS = [
    answer("x", SOLVED.format("x")),
    autotest("x_test", "assert x == 1", 3),
    answer("y", SOLVED.format("y")),
    autotest("y_test", "assert y == 1", 1),
]
ESSAY = written("why", "Because.", 2)
ON_TIME = datetime(2026, 3, 2, 13, 5)


@dataclass(frozen=True)
class Pupil:
    first: str
    last: str
    login: str
    serial: int

    name = property(lambda self: f"{self.first} {self.last}")
    number = property(lambda self: f"{self.serial:05}")
    email = property(lambda self: f"{self.login}@example.edu")


ADA = Pupil("Ada", "Lee", "alee", 1)
TWIN = Pupil("Ada", "Lee", "alee2", 2)
ZOE = Pupil("Zoë", "O'Brien-Müller", "zoe_ob", 3)
BO = Pupil("Bo", "Kim", "bkim", 4)
MING = Pupil("明", "李", "mli", 5)


def new_course(root, config="", cells=CELLS):
    make_course(root, cells, 'c.GradeKit.timezone = "UTC"\n' + config)
    return Course.open(root)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, json.dumps(data) if isinstance(data, dict) else data)
    return content.getvalue()


def download(course, files, name="download.zip"):
    return save(course.root / name, zipped(files))


def table(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def canvas_files(pupil, files, time=ON_TIME, attachment=90_000):
    name = "".join(filter(str.isalnum, pupil.last + pupil.first)).lower()
    start = f"{name}{'_LATE' * (time > ON_TIME)}_{4100 + pupil.serial}"
    return {f"{start}_{attachment + pupil.serial}_{file}": data for file, data in files.items()}


def canvas_grades(cells, most="10.00", **dialect):
    ids = ["Student", "ID", "SIS User ID", "SIS Login ID", "Section"]
    rows = [
        [*ids, "PS 10 (5500)", "PS 1 (5501)", "Current Score"],
        ["", "", "", "", "", "", "Manual Posting", ""],
        ["    Points Possible", "", "", "", "", most, most, "(read only)"],
    ]
    for p, cell in cells.items():
        rows.append([f"{p.last}, {p.first}", 4100 + p.serial, p.number, p.login, "A", 7, cell, 70])
    return table([*rows, ["Student, Test", 9999, "", "0a1b2c", "A", "", "", ""]], **dialect)


def moodle_files(pupil, files, time=ON_TIME, base=500):
    start = f"{pupil.name}_{base + pupil.serial}_assignsubmission_file"
    return {f"{start}/{file}": data for file, data in files.items()}


def moodle_grades(cells, most="10.00", base=500, times=None, status="Submitted for grading"):
    header = ["Identifier", "Full name", "Email address", "Status", "Grade", "Maximum grade"]
    header += ["Grade can be changed", "Last modified (submission)", "Last modified (grade)"]
    rows = [[*header, "Feedback comments"]]
    for p, cell in cells.items():
        time = f"{(times or {}).get(p, ON_TIME):%A, %d %B %Y, %I:%M %p}"
        who = [f"Participant {base + p.serial}", p.name, p.email, status]
        rows.append([*who, cell, most, "Yes", time, "-", '- good,\n"very"'])
    return table(rows, "utf-8-sig")


def blackboard_files(pupil, files, time=ON_TIME, zone="UTC"):
    start = f"PS_1_{pupil.login}_attempt_{time:%Y-%m-%d-%H-%M-%S}"
    receipt = f"Name: {pupil.name} ({pupil.login})\nAssignment: PS_1\n"
    receipt += f"Date Submitted: {time:%A, %B %d, %Y %I:%M:%S %p} {zone}\n\nFiles:\n"
    stored = {f"{start}_{file.replace(' ', '20')}": file for file in files}
    receipt += "".join(f"\tOriginal filename: {f}\n\tFilename: {s}\n\n" for s, f in stored.items())
    return {f"{start}.txt": receipt, **{name: files[file] for name, file in stored.items()}}


def blackboard_grades(cells, most="10"):
    header = ["\ufeffLast Name", "First Name", "Username", "Student ID", "Last Access"]
    rows = [[*header, "Total [Total Pts: up to 50 Score] |1", f"PS 1 [Total Pts: {most} Score] |2"]]
    rows += [[p.last, p.first, p.login, p.number, "", "7.00", cell] for p, cell in cells.items()]
    content = table(rows, delimiter="\t", quoting=csv.QUOTE_ALL).decode()
    return content.replace('"\ufeff', '\ufeff"').encode("utf-16-le")


def brightspace_files(pupil, files, time=ON_TIME, joint="/"):
    when = f"{time:%b} {time.day}, {time.year} {int(f'{time:%I}')}{time:%M %p}"
    start = f"{31000 + pupil.serial}-7200 - {pupil.name} - {when}{joint}"
    return {"index.html": "<html>", **{start + file: data for file, data in files.items()}}


def brightspace_grades(cells, most="10"):
    mark = f"PS 1 Points Grade <Numeric MaxPoints:{most} Weight:5>"
    rows = [["OrgDefinedId", "Username", "Last Name", "First Name", mark, "End-of-Line Indicator"]]
    rows += [[f"#{p.number}", f"#{p.login}", p.last, p.first, c, "#"] for p, c in cells.items()]
    return table(rows)


def gradescope_export(submissions):
    """From (submitters, files, time) for each. Its history holds a newer attempt, not counted."""
    export, metadata = {}, "---\n"
    for count, (pupils, files, time) in enumerate(submissions):
        metadata += f"submission_{count}:\n  :submitters:{' []' * (not pupils)}\n"
        for p in pupils:
            metadata += f"  - :name: {p.name}\n    :sid: {p.number}\n    :email: {p.email}\n"
        metadata += f"  :created_at: {time}.123456000 Z\n  :results: {{score: 1, tests: []}}\n"
        metadata += f"  :history:\n  - :id: 1\n    :created_at: {time + timedelta(9)} Z\n"
        export |= {f"submission_{count}/{name}": data for name, data in files.items()}
    export["submission_metadata.yml"] = metadata
    return {f"assignment_1_export/{name}": data for name, data in export.items()}


def together(*parts):
    return {name: data for part in parts for name, data in part.items()}


def work(text):
    return {"ps1.ipynb": text}


def enrol(course, content, name="list.csv"):
    return import_roster(course, save(course.root / name, content))


def collected(course, name="ps1"):
    """{student: {path: text}}"""
    folders = {s: course.submitted(name, s) for s in course.students_who_submitted(name)}
    return {
        student: {
            path.relative_to(folder).as_posix(): path.read_bytes().decode("latin-1")
            for path in folder.rglob("*")
            if path.is_file()
        }
        for student, folder in folders.items()
    }


def notebooks(course, name="ps1"):
    return {student: files.get("ps1.ipynb") for student, files in collected(course, name).items()}


def give_results(course, name="ps1", error=""):
    """Record results without running anything: a "notebook" holds its share of the marks."""
    assignment = load_assignment(course, name)
    current, entries = Fingerprints(course, assignment), []
    for student in course.students_who_submitted(name):
        submission, fingerprint = current.read(student)
        share, result = None if error else submission.files.get("ps1.ipynb"), Result(error=error)
        for key, cell in assignment.marked_cells():
            outcome, score = Outcome.NO_MARK, None
            if share and cell.role is Role.WRITTEN:
                outcome = Outcome.TO_MARK
            elif share:
                outcome, score = Outcome.PASSED, cell.points * float(share)
            result.cells.append(CellResult(*key, outcome, cell.points, score))
        time = submitted_at(submission.files)
        entries.append(Entry(student, fingerprint, time, result, frozenset()))
    with Gradebook(course) as gradebook:
        record(gradebook, register(gradebook, assignment), entries)
        with gradebook.writing() as db:
            record_penalties(course, db, name)


def exported(course, content, name="ps1", **options):
    """The filled-in file, and the report."""
    source, target = save(course.root / "grades.csv", content), course.root / "upload.csv"
    report = export_into(course, load_assignment(course, name), source, target, **options)
    return target.read_bytes(), report
