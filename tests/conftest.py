import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=3000
)
settings.load_profile("seeded")

# These files need Linux's resource limits and /dev/full.
collect_ignore_glob = [] if sys.platform == "linux" else ["cli/test_at_the_limits.py"]
if sys.platform == "win32":
    # These need a POSIX shell, signals or process groups.
    collect_ignore_glob += [
        "test_docs.py",
        "recorder/*",
        "server/test_node_clients.py",
        "shipping/test_action*.py",
        "shipping/test_comment.py",
        "shipping/test_release.py",
    ]


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("it needs a POSIX system")


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on ids, which gzipped bytes prevent, and Windows limits their length."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 200) else None
