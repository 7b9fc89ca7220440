"""When things go wrong: timeouts, retry policies, compensation, `cancel` and `retry`."""

import pytest

from flows import rule
from harness import program
from timing import timers_held

CONFIG = "partitions = 2;"

QUICK = "maximumAttempts: 2, initialInterval: 0"

CHILD = """
    subscribes: child
    activities:
      c: { type: trigger, stats: { id: '{$self.input.data.id}' } }
      one: { type: worker, topic: one, %s }
      two: { type: worker, topic: two, job: { maps: { v: '{$self.output.data.v}' } } }
    transitions: { c: [ { to: one } ], one: [ { to: two, conditions: { code: 200 } } ] }
    """


def single(keys="", given="'{t.output.data.v}'", kind="worker", topic="work", more=""):
    return f"""
        activities:
          t: {{ type: trigger, job: {{ maps: {{ n: 1 }} }} }}
          work:
            {{ type: {kind}, topic: {topic}, {keys}{"," if keys else ""}
              input: {{ maps: {{ v: {given}, id: '{{t.output.data.child}}' }} }},
              job: {{ maps: {{ n: 2, v: '{{$self.output.data.v}}' }} }} }}
        transitions: {{ t: [ {{ to: work }} ] }}
        {more}
        """


def saga(last="type: worker, topic: last", undo="", more=""):
    return f"""
        activities:
          t: {{ type: trigger }}
          a: {{ type: worker, topic: a, input: {{ maps: {{ n: 1 }} }},
               compensate: {{ topic: undo }} }}
          b:
            type: worker
            topic: b
            input: {{ maps: {{ n: 2 }} }}
            compensate: {{ topic: undo, {undo} }}
          last: {{ {last} }}
        transitions:
          t: [ {{ to: a }} ]
          a: [ {{ to: b, conditions: {{ code: 200 }} }} ]
          b: [ {{ to: last, conditions: {{ code: 200 }} }} ]
        {more}
        """


def succeed(hub, *topics):
    for topic in topics:
        hub.worker(topic).take().reply({"did": topic})


def undo(hub, *topics):
    """Expects the compensations of saga()'s workers, in this order and one at a time."""
    worker = hub.worker("undo")
    for topic in topics:
        task = worker.take()
        assert task.data == {"input": {"n": " ab".index(topic)}, "output": {"did": topic}}
        worker.assert_no_new_task()
        task.reply()


def key(task):
    return task.metadata["gid"].rsplit(".", 1)[0]


def test_each_try_that_is_late_is_504_and_its_task_is_withdrawn(flow):
    hub = flow(single(f"timeout: 50ms, retry: {{ {QUICK}, codes: [504] }}"))
    hub.start("j")
    assert hub.failure("j") == {
        "code": 504, "activity": "work",
        "message": 'activity "work": no final reply from "work" within its timeout of 50 ms'}
    hub.worker("work").assert_queue_empty()
    assert "a=1" in "".join(hub.ok("raw", "j").values())


def test_a_reply_in_time_stops_the_timeout(flow, shared):
    hub = flow(single("timeout: '{t.output.data.limit}'", more="timeout: 2h"))
    hub.start("j", {"limit": "1h"})
    task = hub.worker("work").take()
    hub.waits_for("j", "worker on work, or timeout, ")
    assert "deadline" in hub.ok("describe", "j")
    task.reply({"v": 1})
    assert hub.result("j")["v"] == 1
    redis = shared.redis()
    timers = [timer for name in redis.call("KEYS", "*}:timers")
              for timer in redis.call("ZRANGE", name, 0, -1) if f":{hub.name} " in timer]
    assert [timer.split(":")[0] for timer in timers] == ["expire"]


def test_only_the_listed_codes_are_retried(flow):
    hub = flow(single("retry: { initialInterval: 1ms, codes: [503], jitter: 1 }"))
    hub.start("j")
    hub.worker("work").take().fail(503)
    hub.worker("work").take().fail(402)
    assert hub.failure("j")["code"] == 402


def test_code_error_passes_on_any_error_and_on_no_success(flow):
    hub = flow("""
        activities:
          t: { type: trigger }
          work: { type: worker, topic: work }
          caught: { type: hook, job: { maps: { code: '{work.output.metadata.$error.code}' } } }
        transitions: { t: [ { to: work } ], work: [ { to: caught, conditions: { code: error } } ] }
        """)
    for status, result in (("error", {"code": 418}), ("success", {})):
        hub.start(status)
        hub.worker("work").take().reply({}, status, 418)
        assert hub.result(status) == result


def test_timed_out_tells_the_sleep_from_a_signal_that_looks_like_it(flow):
    hub = flow(f"""
        activities:
          t: {{ type: trigger }}
          wait: {{ type: hook, sleep: '{{t.output.data.sleep}}' }}
          late: {{ type: hook, job: {{ maps: {{ late: true }} }} }}
          heard: {{ type: hook, job: {{ maps: {{ heard: true }} }} }}
        transitions:
          t: [ {{ to: wait }} ]
          wait:
            - {{ to: late, conditions: {{ timedOut: true }} }}
            - {{ to: heard, conditions: {{ timedOut: false }} }}
        hooks: {{ {rule("wake", "wait", field="timestamp")} }}
        """)
    assert hub.run({"sleep": 0.01}) == {"late": True}
    hub.start("j", {"sleep": 3600})
    hub.ok("signal", "wake", {"timestamp": "j"})
    assert hub.result("j") == {"heard": True}


@pytest.mark.parametrize("payload", [{}, {"child": "kid"}])
def test_an_await_that_is_retried_starts_a_new_child(flow, payload):
    hub = flow(single(f"retry: {{ {QUICK} }}", kind="await", topic="child"), CHILD % "")
    hub.start("j", payload)
    hub.worker("one").take().fail()
    succeed(hub, "one")
    hub.worker("two").take().reply({"v": 7})
    assert hub.result("j")["v"] == 7


def test_an_await_that_times_out_cancels_its_child(flow):
    hub = flow(single("timeout: 50ms", kind="await", topic="child"), CHILD % "")
    hub.start("j", {"child": "slow"})
    hub.becomes("slow", "interrupted")
    assert (hub.failure("j")["code"], hub.failure("slow")["code"]) == (504, 410)


def test_a_failed_job_is_undone_newest_first_and_cannot_be_retried(flow):
    hub = flow(saga())
    hub.start("j")
    succeed(hub, "a", "b")
    hub.worker("last").take().fail(402, "declined")
    assert hub.waits_for("j", "compensation: ")["activity"] == "b"
    assert hub.ok("describe", "j")["phase"] == "compensating"
    undo(hub, "b", "a")
    assert hub.failure("j") == {"code": 402, "message": "declined", "activity": "last"}
    refusal = hub.ctl("retry", "j").error["message"]
    assert "compensation has begun" in refusal and "--if-exists replace" in refusal
    assert hub.text("retry", "--state", "failed", "--dry-run").out == (
        f"would be refused: {refusal}\n1 job, of which 1 would be refused; nothing was changed\n")
    assert "failed in last undone compensated" in " ".join(hub.text("describe", "j").out.split())
    assert [line.split()[0] for line in hub.text("export", "j").out.splitlines()
            if " yes " in line] == ["last"]


def test_a_compensation_that_fails_is_recorded_and_the_rest_run(flow):
    hub = flow(saga("type: interrupt, reason: refused, compensate: true", f"retry: {{ {QUICK} }}"))
    hub.start("j")
    succeed(hub, "a", "b")
    for _ in range(2):
        hub.worker("undo").take().fail(503, "bank down")
    undo(hub, "a")
    assert hub.failure("j") == {
        "code": 410, "message": "refused", "activity": "last",
        "uncompensated": [{"activity": "b", "topic": "undo", "code": 503, "message": "bank down"}]}
    hub.system.wait_log('"b" could not be undone: bank down')
    assert "bank down" in hub.text("describe", "j").out
    assert hub.text("wait", "j").err == (
        'hotmeshctl: job "j" was interrupted with 410: refused\n'
        'hotmeshctl: "b" was not undone: undo failed with 503: bank down\n')


@pytest.mark.parametrize("last, command", [("type: hook", None),
                                           ("type: hook, sleep: 1h", "interrupt")])
def test_a_job_that_succeeds_or_is_interrupted_is_not_undone(flow, last, command):
    hub = flow(saga(last))
    hub.start("j")
    succeed(hub, "a", "b")
    if command:
        hub.waits_for("j", "timer")
        hub.ok(command, "j")
    hub.becomes("j", "interrupted" if command else "done")
    hub.worker("undo").assert_queue_empty()


def test_cancel_withdraws_a_queued_task_and_undoes_the_rest(flow):
    hub = flow(saga())
    hub.start("j")
    succeed(hub, "a")
    hub.waits_for("j", "worker on b")
    with timers_held(hub.system):  # so it does not wait out the grace that a running task has
        assert hub.ok("cancel", "j", "--reason", "changed my mind") == {"jid": "j"}
        hub.worker("b").assert_queue_empty()
        hub.worker("undo").take().reply()
    assert hub.failure("j") == {"code": 410, "message": "changed my mind"}
    assert hub.ctl("cancel", "j").error["code"] == 409
    assert hub.ctl("cancel", "nobody").error["code"] == 404


def test_a_running_task_that_succeeds_after_cancel_is_undone_too(flow):
    hub = flow(saga())
    hub.start("j")
    succeed(hub, "a")
    running = hub.worker("b").take()
    with timers_held(hub.system):
        hub.ok("cancel", "j")
        assert hub.ok("describe", "j")["phase"] == "cancelling"
        running.reply({"did": "b"})
        undo(hub, "b", "a")
    assert hub.failure("j")["code"] == 410
    hub.worker("last").assert_queue_empty()


def test_a_command_that_is_told_to_stop_still_says_that_it_succeeded(flow, shared):
    hub = flow(saga())
    script = shared.write("b.sh", """#!/bin/sh
        trap 'echo "{\\"did\\": \\"b\\"}"; exit 0' TERM
        echo started b >&2
        while :; do sleep 0.05; done""", executable=True)
    worker = shared.spawn(program("hotmesh-worker"), "-c", shared.folder / "hotmesh.conf", "--app",
                          hub.name, "--topic", "b", "--", script)
    hub.start("j")
    succeed(hub, "a")
    shared.wait_log("started b", "spawned.log")
    with timers_held(shared):
        hub.ok("cancel", "j")
        undo(hub, "b", "a")
    assert hub.failure("j")["code"] == 410
    worker.terminate()


def test_cancel_waits_for_a_child_to_undo_its_work(flow):
    hub = flow(single(kind="await", topic="child"), CHILD % "compensate: { topic: undo }")
    hub.start("j", {"child": "kid"})
    succeed(hub, "one")
    hub.waits_for("kid", "worker on two")
    hub.ok("cancel", "j")
    task = hub.worker("undo").take()
    assert hub.state("j") == "running"
    task.reply()
    assert (hub.failure("j")["code"], hub.failure("kid")["code"]) == (410, 410)


def test_a_graphs_timeout_cancels_the_job_with_504(flow):
    hub = flow("""
        timeout: 300ms
        activities:
          t: { type: trigger }
          a: { type: await, topic: quick, compensate: { topic: undo } }
          wait: { type: hook, sleep: 1h }
        transitions: { t: [ { to: a }, { to: wait } ] }
        """, "subscribes: quick\nactivities: { q: { type: trigger, job: { maps: { v: 1 } } } }")
    with timers_held(hub.system):
        hub.start("j")
        hub.waits_for("j", "timer")
        hub.waits("j", 1)
    task = hub.worker("undo").take()
    assert task.data == {"input": {}, "output": {"v": 1}}
    task.reply()
    assert hub.failure("j")["code"] == 504


@pytest.mark.parametrize("given", ["'{t.output.data.v}'", "'{$job.data.n}'", "'{@math.random}'",
                                   "'{@date.now}'", "'{$job.metadata.ju}'"])
def test_retry_sends_the_same_input_under_the_same_key(flow, given):
    hub = flow(single(f"retry: {{ {QUICK} }}", given))
    hub.start("j", {"v": 5})
    worker, tasks = hub.worker("work"), []
    for _ in range(2):
        for _ in range(2):
            tasks.append(worker.take())
            tasks[-1].fail()
        hub.becomes("j", "failed")
        assert hub.ok("retry", "j") == {"jid": "j"}
    assert hub.kept_for("j") is None
    assert hub.waits("j")[0]["last_error"] == "500 failed"
    tasks[-1].reply({"v": "late"})
    worker.take().reply({"v": "good"})
    assert hub.result("j")["v"] == "good"
    assert all((task.data, key(task)) == (tasks[0].data, key(tasks[0])) for task in tasks)
    assert "only a failed job" in hub.ctl("retry", "j").error["message"]


def test_an_open_task_stores_no_input_that_could_be_worked_out_again(flow):
    hub = flow(single(f"retry: {{ {QUICK} }}", "[ marker, '{t.output.data.v}', '{$job.data.n}' ]"))
    hub.start("j", {"v": 5})
    hub.worker("work").take()
    assert "marker" not in str(hub.ok("raw", "j"))


def test_retry_of_a_parent_does_not_repeat_what_its_child_had_done(flow):
    hub = flow(single(kind="await", topic="child"), CHILD % "")
    hub.start("j")
    succeed(hub, "one")
    hub.worker("two").take().fail()
    hub.becomes("j", "failed")
    hub.ok("retry", "j")
    hub.worker("two").take().reply({"v": 7})
    assert hub.result("j")["v"] == 7
    hub.worker("one").assert_queue_empty()


def test_retry_enters_again_a_run_that_failed_before_it_sent_anything(flow):
    hub = flow(single(topic="'{t.output.data.missing}'"), more="upgrade: follow")
    hub.start("j")
    assert "its topic is undefined" in hub.failure("j")["message"]
    hub.deploy(single(), version="2", more="upgrade: follow")
    hub.ok("retry", "j")
    hub.worker("work").take().reply({"v": 1})
    assert hub.result("j")["v"] == 1


def test_retry_and_cancel_take_the_filters_of_jobs(flow):
    hub = flow(single())
    for jid in "abc":
        hub.start(jid)
        hub.worker("work").take().fail()
        hub.becomes(jid, "failed")
    assert hub.ctl("retry").status == hub.ctl("cancel", "a", "--topic", "go").status == 2
    page = hub.ok("retry", "--state", "failed", "--limit", "2")
    assert page["jobs"] == [{"jid": "c"}, {"jid": "b"}] and page["next"]
    assert hub.text("cancel", "--topic", "go").out == (
        'job "c" is cancelled\njob "b" is cancelled\n')
    refused = hub.ctl("retry", "--state", "interrupted")
    assert refused.status == 1
    assert [job["error"]["code"] for job in refused.json["jobs"]] == [409, 409]
    assert [hub.state(jid) for jid in "abc"] == ["failed", "interrupted", "interrupted"]
