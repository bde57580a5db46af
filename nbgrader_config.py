"""The course's settings, read by both gradekit and nbgrader."""

c = get_config()

c.CourseDirectory.course_id = "physics-ml"
c.CourseDirectory.solution_directory = "solutions"

c.GradeKit.follow_through = True
