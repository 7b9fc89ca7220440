"""What cancel, retry and signals do that is particular to a function."""

import textwrap

import pytest

from harness import ROOT, eventually
from timing import drain
from workflow_rig import (ECHO, VARIABLES, begin, code, entry, open_runs, outcome, python,
                          skip_ahead, start, state, timers)

COMMAND = python(ROOT / "tests/harness/workflow_scripts.py")
CONFIG = f"""
redis = {{ fsync = "no"; }};
workflows = ( {entry(app="wf", name="script", command=COMMAND, concurrency=3, env=VARIABLES)} );
workers = ( {entry(app="wf", topic="echo", command=ECHO, protocol="lines", concurrency=64)} );
"""


@pytest.fixture
def hub(shared):
    return shared.app("wf")


# Cancel


def test_a_step_that_is_requested_before_the_cancel_is_seen_never_starts(hub):
    pack, ship = hub.worker("pack"), hub.worker("ship")
    jid = begin(hub, """
        packed = flow.activity("pack", shield=True).result()
        shipment = flow.activity("ship")
        return [packed, caught(shipment), caught(shipment)]""")
    task = pack.take()
    hub.ok("cancel", jid)
    task.reply(1)
    assert outcome(hub, jid) == [1, [598, "the workflow was cancelled"],
                                 [593, 'activity "ship" was cancelled']]
    assert state(hub, jid) == "done"
    ship.assert_queue_empty()


def test_cancel_reaches_children_and_hooks_but_not_a_shielded_child(hub):
    worker = hub.worker("in-hook")
    waits = code("flow.condition(flow.id).result()")
    jid = begin(hub, """
        flow.hook("script", data["hook"])
        flow.child("script", data["waits"], workflowId="spared", shield=True)
        flow.child("script", data["waits"], workflowId="taken").result()""",
                waits=waits, hook=code("flow.activity('in-hook').result()"))
    eventually(worker.backlog)
    open_runs(hub, "taken", "condition")
    hub.ok("cancel", jid)
    assert outcome(hub, jid)[0] == outcome(hub, "taken")[0] == 410
    worker.assert_queue_empty()
    assert state(hub, "spared") == "running" and hub.ok("dead-letters") == []


@pytest.mark.parametrize("text", ["raise KeyError('bug')", "os._exit(1)"])
def test_cancel_ends_a_function_that_keeps_failing(hub, text):
    jid = begin(hub, f"flow.activity('echo').result()\n{text}")
    eventually(lambda: any(member.startswith("retry") for _, member, _ in timers(hub.system, jid)))
    hub.ok("cancel", jid, "--reason", "enough")
    status, message = outcome(hub, jid)
    assert status == 410 and message.startswith("enough; its clean-up did not run, because")
    assert ("bug" in message) == ("bug" in text)
    hub.system.wait_log(f"warn .*{jid}.*its clean-up did not run")


def test_cancel_ends_a_function_that_is_stuck(hub, tmp_path):
    source = tmp_path / "code"
    source.write_text("flow.condition('stuck').result()")
    jid = start(hub, "script", {"file": str(source)})
    open_runs(hub, jid, "condition")
    source.write_text("flow.sleep(0).result()")
    hub.ok("notify", "stuck", 1)
    eventually(lambda: state(hub, jid) == "stuck")
    assert "interrupt it and start" in hub.ctl("retry", jid, "--from", 1).error["message"]
    hub.ok("cancel", jid)
    status, message = outcome(hub, jid)
    assert status == 410 and "clean-up did not run" in message and "sleep" in message


def test_a_worker_that_never_answers_the_cancel_does_not_hold_the_job(hub):
    jid = begin(hub, "flow.activity('silent').result()")
    hub.worker("silent").take()
    hub.ok("cancel", jid)
    open_runs(hub, jid, "silent")
    eventually(lambda: skip_ahead(hub.system, jid, "deadline") or state(hub, jid) != "running")
    assert outcome(hub, jid)[0] == 410


def test_a_cleanup_that_fails_fails_the_job_and_can_be_retried(hub):
    refund = hub.worker("refund")
    jid = begin(hub, """
        caught(flow.sleep("1h"))
        return flow.activity("refund").result()""")
    open_runs(hub, jid, "wait")
    hub.ok("cancel", jid)
    refund.take().fail(598, "bank is down")
    assert outcome(hub, jid) == (598, "bank is down")
    hub.ok("retry", jid)
    refund.take().reply("refunded")
    assert outcome(hub, jid) == "refunded"


def test_a_function_cancels_its_own_steps(hub):
    assert outcome(hub, begin(hub, """
        steps = [flow.activity("nobody"), flow.sleep("1h"), flow.condition("never"),
                 flow.child("script", data["waits"]), flow.activity("echo", 7)]
        steps[-1].result()
        for step in steps:
            step.cancel()
        return [caught(step) for step in steps]""", waits=code("flow.sleep('1h').result()"))) == [
        [593, 'activity "nobody" was cancelled'], [593, "sleep was cancelled"],
        [593, 'condition "never" was cancelled'], [593, 'child "script" was cancelled'], 7]
    hub.worker("nobody").assert_queue_empty()


# Retry


def test_retry_runs_fixed_code_and_sends_the_failed_step_its_new_input(hub, tmp_path):
    source, once, check = tmp_path / "code", hub.worker("once"), hub.worker("check")
    text = """flow.activity("once").result()
if BUG: raise Failure("bug")
return flow.activity("check", INPUT).result()"""
    source.write_text(text.replace("BUG", "True"))
    jid = start(hub, "script", {"file": str(source)})
    once.take().reply()
    assert outcome(hub, jid) == (598, "bug")
    for given, status, result in ((1, "error", (598, "no")), (2, "success", {"message": "no"})):
        source.write_text(text.replace("BUG", "False").replace("INPUT", str(given)))
        hub.ok("retry", jid)
        task = check.take()
        assert task.data == given
        task.reply({"message": "no"}, status, 598 if status == "error" else 200)
        assert outcome(hub, jid) == result
    once.assert_queue_empty()


def test_retry_keeps_parallel_successes_and_handled_errors_and_resumes_open_waits(hub):
    worker = hub.worker("part")
    jid = begin(hub, """
        handled = caught(flow.activity("part", 0))
        later = flow.condition("later")
        parts = flow.all(*[flow.activity("part", n) for n in (1, 2, 3)])
        return [handled, parts, later.result()]""")
    for _ in range(4):
        task = worker.take()
        task.reply(2) if task.data == 2 else task.fail(598, f"part {task.data}")
    assert outcome(hub, jid) == (598, "part 1")
    hub.ok("retry", jid)
    for task in (worker.take(), worker.take()):
        task.reply(task.data)
    hub.ok("notify", "later", 4)
    assert outcome(hub, jid) == [[598, "part 0"], [1, 2, 3], 4]
    worker.assert_queue_empty()


def test_retry_resumes_a_failed_child_and_a_hook(hub):
    first, second = hub.worker("first"), hub.worker("second")
    jid = begin(hub, """
        hook = flow.exec_hook("script", data["hook"])
        return [flow.child("script", data["child"]).result(), hook.result()]""",
                hook=code("return flow.condition('for-hook').result()"),
                child=code("flow.activity('first').result()\n"
                           "return flow.activity('second').result()"))
    first.take().reply()
    failed = second.take()
    failed.fail(598)
    assert outcome(hub, jid)[0] == 598
    hub.ok("retry", jid)
    again = second.take()
    assert again.metadata["key"] == failed.metadata["key"]
    again.reply(1)
    hub.ok("notify", "for-hook", 2)
    assert outcome(hub, jid) == [1, 2]
    first.assert_queue_empty()


def test_retry_after_a_refund_needs_from(hub):
    ship = hub.worker("ship")
    jid = begin(hub, """
        flow.activity("echo", "charge").result()
        try:
            return flow.activity("ship").result()
        except Failure:
            flow.activity("echo", "refund").result()
            raise""")
    ship.take().fail(598, "no truck")
    assert outcome(hub, jid) == (598, "no truck")
    assert "may have undone" in hub.ctl("retry", jid).error["message"]
    assert "has no step 3" in hub.ctl("retry", jid, "--from", 3).error["message"]
    hub.ok("retry", jid, "--from", 1)
    ship.take().reply("shipped")
    assert outcome(hub, jid) == "shipped"


# Signals

RACE = """
    first = flow.condition(flow.id + '!')
    flow.any(first, flow.sleep(0))
    flow.activity("chore").result()
"""


def lose_race(hub, rest, signal_first=True):
    """Starts a job whose condition loses a race, and may get a signal before the job goes on."""
    jid = begin(hub, RACE + textwrap.indent(textwrap.dedent(rest), "    "))
    chore = hub.worker("chore").take()
    if signal_first:
        hub.ok("notify", jid + "!", '"one"')
        drain(hub.system)
    chore.reply()
    return jid


def test_the_next_condition_gets_an_unseen_signal_at_once_and_the_old_one_the_next(hub):
    jid = lose_race(hub, """
        second = flow.condition(flow.id + '!')
        assert flow.any(second, flow.sleep(0)) == second
        return [second.result(), first.result()]""")
    open_runs(hub, jid, "condition")
    hub.ok("notify", jid + "!", '"two"')
    assert outcome(hub, jid) == ["one", "two"]


def test_a_signal_passes_a_condition_that_was_replaced(hub):
    jid = lose_race(hub, "return flow.condition(flow.id + '!').result()", signal_first=False)
    open_runs(hub, jid, "condition", "condition")
    hub.ok("notify", jid + "!", '"one"')
    assert outcome(hub, jid) == "one"


def test_a_condition_that_lost_a_race_keeps_its_signal_if_it_is_awaited_again(hub):
    assert outcome(hub, lose_race(hub, "return first.result()")) == "one"


def test_an_unseen_signal_outlasts_continue_as_new(hub):
    jid = lose_race(hub, """
        flow.continue_as_new({"code": "return flow.condition(flow.id + '!').result()"})""")
    assert outcome(hub, jid) == "one"


def test_an_unseen_signal_goes_to_another_job_when_the_function_returns(hub):
    jid = lose_race(hub, "return 'gave up'")
    assert outcome(hub, jid) == "gave up"
    drain(hub.system)
    assert outcome(hub, begin(hub, f"return flow.condition('{jid}!').result()")) == "one"


def test_a_run_that_is_kept_follows_a_moved_signal_a_retry_and_a_cancel(hub):
    gate = hub.worker("gate")
    jid = begin(hub, """
        for n in range(40):
            flow.activity("echo", n).result()
        flow.any(flow.condition("kept"), flow.sleep(0))
        flow.activity("gate", 1).result()
        heard = flow.condition("kept").result()
        flow.activity("gate", 2).result()
        return [heard, caught(flow.activity("gate", 3))]""")
    first = gate.take()
    hub.ok("notify", "kept", 7)
    drain(hub.system)
    first.reply()
    gate.take().fail(598)
    assert outcome(hub, jid)[0] == 598
    hub.ok("retry", jid, "--from", 45)
    gate.take().reply()
    eventually(gate.backlog)
    hub.ok("cancel", jid)
    assert outcome(hub, jid) == [7, [598, "the workflow was cancelled"]]


# What the command line says


def test_the_commands_name_the_steps_of_a_function_that_has_cleaned_up(hub):
    jid = begin(hub, """
        flow.activity("echo").result()
        flow.sleep(0).result()
        try:
            flow.activity("deliver").result()
        except Exception:
            flow.activity("echo").result()
            raise""")
    hub.worker("deliver").take().fail(598, "Traceback (most recent call last):\n  x\nOSError: no\n")
    outcome(hub, jid)
    refusal = hub.ctl("retry", jid).error
    assert refusal["message"].endswith('choose from 1 "echo", 2 sleep, 3 "deliver"')
    assert "NOT repeated" in refusal["message"]

    def preview(*options):
        rows = hub.ok("retry", "--state", "failed", "--dry-run", *options)["jobs"]
        return next(row.get("refusal") for row in rows if row["jid"] == jid)

    assert preview() == refusal and preview("--from", "1") is None and state(hub, jid) == "failed"
    table = [line.split() for line in hub.text("export", jid).out.splitlines()]
    assert [row[:3] for row in table] == [
        ["STEP", "KIND", "NAME"], ["-", "function", "script"], ["1", "activity", "echo"],
        ["2", "sleep", "-"], ["3", "activity", "deliver"], ["4", "activity", "echo"]]
    assert [row[0] for row in table if "yes" in row] == ["-", "3"]
    assert "  OSError: no (598)" in hub.text("jobs", "--state", "failed").out
    described = hub.text("describe", jid).out
    assert "OSError: no (598)" in described and "\\n" not in described and "   x\n" in described


def test_describe_names_a_condition_and_cancel_says_that_the_job_goes_on(hub):
    jid = begin(hub, """
        caught(flow.condition("first"))
        flow.condition("never").result()""")
    open_runs(hub, jid, "condition")
    row = hub.text("describe", jid).out.splitlines()[-1]
    assert row.split()[:3] == ["1", "condition", "first"] and "signal with key first" in row
    assert "is being cancelled" in hub.text("cancel", jid).out
    hub.ok("interrupt", jid)
