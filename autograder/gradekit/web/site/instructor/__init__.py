"""What only instructors can do."""

from flask import Blueprint

from gradekit.errors import GradekitError
from gradekit.web.site.instructor import assignments, forms, people

routes = Blueprint("instructor", __name__, url_prefix="/staff")
routes.register_error_handler(GradekitError, forms.explain)
routes.register_blueprint(assignments.routes)
routes.register_blueprint(people.routes)
