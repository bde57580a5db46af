import sys

from hypothesis import settings

sys.modules.setdefault("rfc3987_syntax", None)  # as the command line does, to start a second sooner

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
