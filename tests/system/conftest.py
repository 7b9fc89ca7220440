"""Fixtures of the system tests. Their classes are in tests/harness."""

import itertools
import signal
from contextlib import ExitStack

import pytest

from copied_cluster import CopiedClusterSystem
from database import Database
from flows import Flow
from harness import System
from supervised_app import MANIFEST, config_with
from worker_rig import Rig

_apps = itertools.count(1)

# Treat SIGTERM like Ctrl-C, so that the fixtures are torn down and no server is left behind.
signal.signal(signal.SIGTERM, signal.default_int_handler)

# The files that take longest, in that order. They start first, so that a parallel run does not end
# with one process working through a long file.
LONGEST = ["crashes", "escalation_outages", "console", "outages", "supervisor", "crash_points",
           "examples", "python_worker", "history_lifetime",
           "memory", "health", "metrics", "trace_export", "workflows", "worker_intake", "hosts",
           "escalation_cost", "kept_signals", "worker_jobs", "durability", "limits_crashes",
           "backlogs"]


def pytest_collection_modifyitems(items):
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(LONGEST)}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


def show_log(system):
    """Prints the supervisor's log, which pytest shows only if the test failed."""
    if (system.folder / "supervisor.log").exists():
        print(system.log()[-8000:])


def system_class(request):
    """The tests of the embedded servers and of backups need the supervisor to make its cluster."""
    return System if request.path.parent.name in ("embedded", "backup") else CopiedClusterSystem


@pytest.fixture
def new_system(request):
    """Makes systems, not yet started, that last for the test. The arguments are System's."""
    with ExitStack() as stack:
        def make(*args, **options):
            made = system_class(request)(*args, **options)
            stack.callback(made.close)
            stack.callback(show_log, made)
            return made
        yield make


@pytest.fixture
def system(new_system):
    """A running system of the test's own, with the embedded Redis."""
    return new_system().start()


@pytest.fixture(scope="module")
def module_system(request):
    made = system_class(request)(getattr(request.module, "CONFIG", ""))
    try:
        yield made.start()
    finally:
        made.close()


@pytest.fixture
def shared(module_system):
    """One running system for the whole file, configured by its CONFIG if it has one."""
    yield module_system
    show_log(module_system)
    module_system.check_logs()


@pytest.fixture
def empty_db(shared):
    """A database of the test's own. The file's CONFIG must turn Postgres on."""
    made = Database(shared)
    yield made
    made.drop()


@pytest.fixture
def db(empty_db):
    """A database of the test's own, with the escalation schema installed."""
    return empty_db.install()


@pytest.fixture
def app():
    """An app id that no other test uses."""
    return f"app{next(_apps)}"


@pytest.fixture
def rig(new_system):
    """A private Redis with no supervisor, for workers on their own."""
    return Rig(new_system(redis=["--appendfsync", "no"]))


@pytest.fixture
def working(new_system):
    """Starts supervised_app.py's app, with a worker's script, its settings and any others."""
    def start(script, settings="", more=""):
        made = new_system(config_with(script, settings) + more)
        made.write("app.yaml", MANIFEST)
        return made.start()
    return start


@pytest.fixture
def flow(shared, app):
    """Deploys graphs, each given as YAML, as the test's own app on the shared system."""
    return Flow(shared, app).deploy
