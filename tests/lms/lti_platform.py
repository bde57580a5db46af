"""An LMS on loopback. The protocol is lti1p3platform's; only storage and routes are ours."""

import contextlib
import threading
from urllib.parse import urlsplit

import flask
from jwcrypto.jwk import JWK
from lti1p3platform.ltiplatform import LTI1P3PlatformConfAbstract
from lti1p3platform.message_launch import LTIAdvantageMessageLaunchAbstract
from lti1p3platform.oidc_login import OIDCLoginAbstract
from lti1p3platform.registration import Registration
from lti1p3platform.request import Request
from lti1p3platform.response import generate_next_link
from lti1p3platform.score import UpdateScoreStatus
from lti1p3platform.service_connector import (
    AssignmentsGradesService,
    NamesRoleProvisioningService,
)
from lti1p3platform.service_connector import Context as PlatformContext
from werkzeug.serving import make_server

from gradekit.lms.lti.registration import Platform

ROLES = "http://purl.imsglobal.org/vocab/lis/v2/"
LEARNER, INSTRUCTOR = f"{ROLES}membership#Learner", f"{ROLES}membership#Instructor"
ASSISTANT = f"{ROLES}membership/Instructor#TeachingAssistant"
PAGE = 2


class Given(Request):
    def build_metadata(self, request):
        return {"form_data": {}, "get_data": {}, "headers": {}, **request}


class Config(LTI1P3PlatformConfAbstract):
    def init_platform_config(self, registration):
        self._registration = registration

    def get_registration_by_params(self):
        return self._registration


class Login(OIDCLoginAbstract):
    def set_lti_message_hint(self):
        self._lti_message_hint = "hint"

    def get_redirect(self, url):
        return url


class Launch(LTIAdvantageMessageLaunchAbstract):
    def render_launch_form(self, launch_data):
        return launch_data


def _page(items, page):
    return {"content": items[PAGE * (page - 1) : PAGE * page], "has_next": len(items) > PAGE * page}


class Names(NamesRoleProvisioningService):
    def get_member_data_page(self, page=1, limit=None):
        return _page(self.lms.members, page)

    def get_context_by_id(self):
        return PlatformContext(id="c1", label="PHYS1", title="Physics 1")


class Grades(AssignmentsGradesService):
    def find_lineitems(self, page=1):
        return _page(self.lms.columns, page)

    def create_lineitem(self, creation_data):
        return self.lms.add_column(creation_data)

    def update_score(self, line_item_id, score):
        if score["userId"] in self.lms.locked:
            return UpdateScoreStatus.NOTAPPLIED
        self.lms.scores.append((line_item_id, score))
        return UpdateScoreStatus.SUCCESS

    find_lineitem = update_lineitem = delete_lineitem = get_results = None


class Lms:
    def __init__(self):
        self.key = JWK.generate(kty="RSA", size=2048)
        self.app = self._routes()

    def reset(self, tool):
        """`tool` is the course site's address."""
        self.members, self.columns, self.scores, self.locked, self.outages = [], [], [], set(), []
        self.registration = registration = Registration()
        registration.set_iss(self.url).set_client_id("client").set_deployment_id("7")
        registration.set_oidc_login_url(f"{tool}/lti/login").set_launch_url(f"{tool}/lti/launch")
        registration.set_deeplink_launch_url(f"{tool}/lti/choose")
        registration.set_platform_public_key(self.key.export_to_pem().decode())
        # Already parsed, as parsing it for each signature would take most of the tests' time.
        registration.set_platform_private_key(self.key.get_op_key("sign"))
        registration.get_kid = self.key.thumbprint
        self.config = Config(registration=registration)
        urls = (f"{self.url}/{page}" for page in ("auth", "token", "keys"))
        return Platform(self.url, "client", ["7"], *urls)

    def add_column(self, item):
        self.columns.append({**item, "id": f"{self.url}/columns/{len(self.columns)}"})
        return self.columns[-1]

    def login_path(self, choosing=False):
        login = Login(None, self.config)
        login.set_lti_message_hint()
        if choosing:
            login.set_deeplinking_launch_url()
        return "/lti/login?" + urlsplit(login.initiate_login("user")).query

    def answer(self, query, user, *, context="c1", choosing=False, column=None, claims=()):
        """The form that a browser posts to the tool, given the tool's request to authenticate."""
        launch = Launch(Given({"get_data": query}), self.config)
        launch.set_user_data(user["user_id"], user["roles"], user.get("name"), user.get("email"))
        launch.set_resource_link_claim("link")
        launch.set_launch_context_claim(context, context_title="Physics <1>")
        launch.set_custom_parameters_claim({"assignment": "ps1"})
        launch.set_ags(f"{self.url}/columns", column).set_nrps(f"{self.url}/members?limit={PAGE}")
        launch.set_extra_claims(dict(claims))
        if choosing:
            launch.set_dl(f"{self.url}/chosen")
        return launch.lti_launch()

    def _service(self, kind, url):
        request = flask.request
        given = {"method": request.method, "headers": request.headers}
        given |= {"json": request.get_json(force=True, silent=True)}
        given["get_data"] = {name: int(value) for name, value in request.args.items()}
        service = kind(Given(given), self.config, f"{self.url}/{url}")
        service.lms = self
        return service

    def _routes(self):
        app = flask.Flask(__name__)

        def reply(response, part=None):
            body = response.result or {}
            link = {"Link": generate_next_link(body.pop("next"))} if "next" in body else {}
            return flask.jsonify(body[part] if part else body), response.code, link

        @app.before_request
        def outage():
            if self.outages and flask.request.path.endswith("/scores"):
                with contextlib.suppress(IndexError):
                    return "", self.outages.pop(), {"Retry-After": "0"}
            return None

        @app.get("/keys")
        def keys():
            return self.config.get_jwks()

        @app.post("/token")
        def token():
            return self.config.get_access_token(flask.request.form)

        @app.get("/members")
        def members():
            return reply(self._service(Names, "members").handle_get_members())

        @app.get("/columns")
        def columns():
            return reply(self._service(Grades, "columns").handle_get_lineitems(), "content")

        @app.post("/columns")
        def create():
            return reply(self._service(Grades, "columns").handle_create_lineitem())

        @app.post("/columns/<int:column>/scores")
        def score(column):
            return reply(self._service(Grades, "columns").handle_update_score(column))

        return app


@contextlib.contextmanager
def running_lms():
    lms = Lms()
    server = make_server("127.0.0.1", 0, lms.app)
    lms.url = f"http://127.0.0.1:{server.port}"
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
    thread.start()
    try:
        yield lms
    finally:
        server.shutdown()
        thread.join()
        server.server_close()
