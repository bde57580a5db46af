"""The marking page's templates, which build on those of the reports."""

from gradekit.reports.pages import renderer

render = renderer("gradekit.web.marking", "gradekit.reports")
