import sys

from hypothesis import HealthCheck, settings

sys.modules.setdefault("rfc3987_syntax", None)  # as the command line does, to start a second sooner

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    max_examples=50,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
