import os
import re
import sys
import threading

import pytest
from hypothesis import HealthCheck, settings
from support import needs_data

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
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=5)
settings.load_profile("seeded")

# Nearly every test in these starts programs or servers, or scores hundreds of suites.
SLOW_PLACES = re.compile(r"cli|recorder|server|shipping|test_(docs|app|judge|sabotage|month)\.py")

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


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="Leave out the tests that start a program or a browser, read the public data sets "
        "or are marked slow, and give property tests few examples.",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds, and is left out by --quick")
    if config.getoption("quick"):
        settings.load_profile("quick")
        sys.addaudithook(skip_if_a_program_starts)


def skip_if_a_program_starts(event, details):
    """Any but the regex worker, which is quick and is shared."""
    if event == "subprocess.Popen" and "search_worker" not in str(details[1]):
        is_in_a_test = "PYTEST_CURRENT_TEST" in os.environ
        if is_in_a_test and threading.current_thread() is threading.main_thread():
            pytest.skip("it starts a program")


def pytest_ignore_collect(collection_path, config):
    is_left_out = config.getoption("quick") and SLOW_PLACES.fullmatch(collection_path.name)
    return True if is_left_out else None


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        slow = set(filter(is_slow, items))
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


def is_slow(item):
    return (
        any(mark.name == "slow" or mark == needs_data.mark for mark in item.iter_markers())
        or "browser" in item.fixturenames
        or "playwright" in item.path.read_text("utf-8")
    )


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("it needs a POSIX system")


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on ids, which gzipped bytes prevent, and Windows limits their length."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 200) else None
