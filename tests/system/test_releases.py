"""What each release offered is still there, and the jobs that it stored can be finished."""

import gzip
import shutil
import subprocess

import pytest

import release_records
from release_records import RELEASES, TOPICS, WAITS, Job, N

CONFIG = "postgres = { enabled = true; };"

each_release = pytest.mark.parametrize(
    "release", sorted(path.parent for path in RELEASES.glob("*/jobs.txt")), ids=lambda p: p.name)


def listed(release, name):
    return set((release / f"{name}.txt").read_text().splitlines())


def test_there_is_a_record():
    assert each_release.args[1]


@pytest.mark.parametrize("name", release_records.NAMES)
def test_nothing_is_gone(name):
    offered = set().union(*(listed(path.parent, name) for path in RELEASES.glob(f"*/{name}.txt")))
    assert offered and offered - release_records.NAMES[name]() == set()


@each_release
def test_its_routes_remain_and_its_parked_jobs_finish(release, empty_db, new_system):
    subprocess.run(["psql", "-Xq", "-v", "ON_ERROR_STOP=1", empty_db.url], check=True,
                   input=gzip.decompress((release / "postgres.sql.gz").read_bytes()))
    system = new_system(release_records.configuration(empty_db, TOPICS))
    shutil.copytree(release / "appendonlydir", system.folder / "data/redis/appendonlydir")
    hub = system.start().app("kept")
    assert listed(release, "routes") - release_records.routes(system) == set()

    jobs = listed(release, "jobs")
    for name in jobs & set(WAITS):
        WAITS[name].finish(Job(hub, empty_db, name))
    for name in jobs:
        result = hub.ctl("wait", name, "--timeout", 60).json
        data = result.get("data", {})
        error = WAITS[name].error if name in WAITS else None
        assert (data.get("response", data), result.get("error", {}).get("code")) == (N, error), name
        assert hub.ok("export", name)["timeline"]

    [schedule] = hub.ok("schedule", "list")
    assert schedule["paused"]
    assert hub.ok("wait", hub.ok("schedule", "trigger", "schedule")[0]["jid"])["data"] == N
    tasks = sum(WAITS[name].topic in ("task", "child") for name in jobs & set(WAITS))
    assert hub.ok("stats", "task", {"data": {}})["count"] == tasks
    assert system.ok("dead-letters") == []
    assert system.ok("doctor")["findings"] == []
