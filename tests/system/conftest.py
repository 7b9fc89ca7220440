"""Fixtures of the system tests; harness.py has the classes."""

import itertools
import signal
from contextlib import ExitStack

import pytest

from database import Database
from flows import Flow
from harness import System
from supervised import MANIFEST, config_with
from worker_rig import Rig

_apps = itertools.count(1)

# As after Ctrl-C, the fixtures are then torn down and no server is left behind.
signal.signal(signal.SIGTERM, signal.default_int_handler)


def show_log(system):
    """pytest shows what is printed only if the test failed."""
    if (system.folder / "supervisor.log").exists():
        print(system.log()[-8000:])


@pytest.fixture
def new_system():
    """Makes systems, not yet started, that last for the test. The arguments are System's."""
    with ExitStack() as stack:
        def make(*args, **options):
            made = System(*args, **options)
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
    made = System(getattr(request.module, "CONFIG", ""))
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
    """The same, with the escalations' schema."""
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
    """Starts supervised.py's app, with a worker's script, its settings and any others."""
    def start(script, settings="", more=""):
        made = new_system(config_with(script, settings) + more)
        made.write("app.yaml", MANIFEST)
        return made.start()
    return start


@pytest.fixture
def flow(shared, app):
    """Deploys graphs, each given as YAML, as the test's own app on the shared system."""
    return Flow(shared, app).deploy
