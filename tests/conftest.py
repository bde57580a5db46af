import sys
from pathlib import Path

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

# These start first, so that no core is left to finish a long file alone.
LONGEST_FIRST = [
    "peers/test_bundle.py",
    "peers/test_five_assignments.py",
    "marking/test_page.py",
    "authoring/test_demo.py",
    "grading/test_durability.py",
    "content/test_assignments.py",
    "peers/test_hub.py",
    "engine/test_containment.py",
    "grading/test_judge.py",
    "grading/test_repair.py",
    "content/test_eqls.py",
    "grading/test_scoring.py",
    "peers/test_drop_in.py",
    "grading/test_cluster.py",
    "site/test_journeys.py",
    "site/test_live_grading.py",
]


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: n for n, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(item.path, len(places)))
