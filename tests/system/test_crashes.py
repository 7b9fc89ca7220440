"""Accepted means it will finish, and a step takes effect once, whatever is killed."""

import random

import pytest

from harness import eventually
from load import CONFIG, Sender, Stream, kill, prepare
from timing import frozen


def kill_one(system, rng, *roles):
    """Returns the role that was hit."""
    victim = rng.choice(eventually(lambda: [row for row in system.ps() if row["role"] in roles
                                            and row["state"] == "ready"], "a process to kill"))
    kill(victim["pid"])
    eventually(lambda: victim["pid"] not in system.pids(), "the supervisor to notice")
    return victim["role"]


def test_2000_jobs_survive_50_kills_of_engines_workers_and_redis(new_system):
    system, rng = prepare(new_system(CONFIG)).start(), random.Random(1)
    streams = {3: Stream(system, "chain"), 4: Stream(system, "mixed")}
    for stream in streams.values():  # a client must have connected before Redis can be lost to it
        stream.feed(1)
        eventually(stream.ended, "the first job")

    for role in ["engine", "worker", "engine", "worker", "redis"] * 10:
        ended = sum(stream.ended() for stream in streams.values())
        for stream in streams.values():
            stream.feed(20)
        eventually(lambda: sum(s.ended() for s in streams.values()) > ended, "work to be under way")
        kill_one(system, rng, role)
    for steps, stream in streams.items():
        stream.check(steps)
    assert system.ok("versions")[0]["running"] == 0
    assert system.ok("dead-letters") == []


def test_a_killed_supervisor_loses_no_job(new_system):
    system = prepare(new_system(CONFIG)).start()
    stream = Stream(system, "mixed")
    for _ in range(2):
        ended = stream.ended()
        stream.feed(200)
        eventually(lambda: stream.ended() > ended, "work to be under way")
        system.kill()
        system.start()
    stream.check(4)


def test_a_frozen_engine_that_wakes_commits_nothing_twice(new_system):
    system = prepare(new_system(CONFIG + 'hang_timeout = "1h";')).start()
    stream, engine = Stream(system, "chain"), system.pids("engine")[0]
    stream.feed(600)
    eventually(stream.ended, "work to be under way")
    with frozen(engine):
        eventually(lambda: stream.ended() == 600, "the other engine to take over")
    stream.feed(600)
    stream.check(3)
    assert engine in system.pids("engine")


@pytest.fixture(params=["alone", "with a standby"])
def hosts(request, new_system):
    """The system whose scouts are killed, and the one that is left running."""
    first = prepare(new_system(CONFIG, redis=[])).start()
    if request.param == "alone":
        return first, first
    return first, prepare(new_system(CONFIG, redis=first.server)).start()


def test_killed_scouts_lose_and_double_nothing(hosts):
    first, rng = hosts[0], random.Random(2)
    sleepers, parked, sender = Stream(first, "mixed"), Stream(first, "parked"), Sender(first)

    def load():
        sleepers.feed(50)
        for jid in parked.feed(50):
            sender.send("signal", "wake", {"id": jid, "by": jid})

    for role in ["time-scout", "signal-scout", "quorum-activator"] * 2:
        load()
        kill_one(first, rng, role)
        assert hosts[1].ok("activate", "1")["active"]
    if hosts[1] is not first:
        load()
        first.kill()
        load()
        assert hosts[1].ok("activate", "1")["active"]

    sleepers.check(4)
    assert set(sender.codes()) == {0}
    assert [job["data"]["by"] for job in parked.results()] == \
        [f"parked-{n}" for n in range(parked.fed)]
    assert hosts[1].redis().call("EXISTS", "hmsh:{signals}:kept", "hmsh:{signals}:waits") == 0
