"""The course's settings, read by both gradekit and nbgrader."""

c = get_config()

c.CourseDirectory.course_id = "physics-ml"
c.CourseDirectory.solution_directory = "solutions"
# nbgrader's own generate_solution would refuse the mark schemes inside model answers.
c.GenerateSolution.NotebookExporter.ClearMarkScheme.enforce_metadata = False

# Award marks for an answer that fails only because an earlier one is wrong.
c.GradeKit.follow_through = True

# c.GradeKit.timezone = "Europe/London"
# c.GradeKit.late_policy = "percent"  # or "none" or "zero"
# c.GradeKit.wall_seconds = 30  # for one cell

# nbgrader's own commands, and formgrader, then run no student's code outside the sandbox and show
# no hidden test. Without the rest of this file, they work as they do in any nbgrader course.
c.Autograde.exporter_class = "gradekit.hub.converters.Grade"
c.GenerateFeedback.exporter_class = "gradekit.hub.converters.Feedback"
c.HTMLExporter.preprocessors = ["gradekit.hub.formgrader.Inert"]


def refuse_submissions(notebook):
    from gradekit.hub import validate

    validate.refuse_submissions(__file__)


c.Execute.on_notebook_start = refuse_submissions
