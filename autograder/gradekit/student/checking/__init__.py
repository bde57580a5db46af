"""The parts of checks.py, which `shipped_files` joins into one file.

So they share one namespace: no two may define the same name, and they import from each other only
with `from gradekit.student.checking.PART import NAME`, at the top of the file.

Every process of every submission imports that file. So the parts have no dataclass, NamedTuple or
compiled pattern, as those take most of the time of an import.
"""
