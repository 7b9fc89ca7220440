"""A C worker sends a function's next reply with its activity's result, and no outcome changes."""

import pytest

from harness import eventually, program
from workflow_rig import outcome, start, wait_registered

CONFIG = 'redis = { fsync = "no"; };'


@pytest.fixture
def hub(shared, app):
    worker = shared.spawn(program("tests/harness/programs/continued_workflow"), shared.conf, app)
    wait_registered(shared.app(app), "count")
    yield shared.app(app)
    worker.kill()
    worker.wait()
    assert "another input" not in shared.log("spawned.log")


def tasks_sent(hub, topic="workflow/count"):
    info = hub.system.redis().call("XINFO", "STREAM", f"hmsh:{hub.name}:x:{topic}")
    return info[info.index("entries-added") + 1]


def test_a_function_of_three_activities_needs_one_task(hub):
    def needs_one_task():  # a worker does not continue after a long wait in the queue
        before = tasks_sent(hub)
        assert outcome(hub, start(hub, "count", {"steps": 3})) == 3
        return tasks_sent(hub) == before + 1

    eventually(needs_one_task)


@pytest.mark.parametrize("data", [{"steps": 40}, {"steps": 8, "fail": 6}])
def test_a_later_replay_sees_what_the_continued_function_saw(hub, data):
    assert outcome(hub, start(hub, "count", data)) == data["steps"]
    assert tasks_sent(hub) > 1


def test_a_job_that_is_cancelled_during_its_activity_starts_no_other(hub):
    jid = start(hub, "count", {"steps": 5, "hold": 2})
    eventually(lambda: f"holding {jid}" in hub.system.log("spawned.log"))
    hub.ok("cancel", jid)
    hub.system.write("release", "")
    assert outcome(hub, jid)[0] == 410
    assert tasks_sent(hub, "add") == 2
