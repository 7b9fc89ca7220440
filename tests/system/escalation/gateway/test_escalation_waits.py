"""A hook raises a row, and hears how it was settled."""

import json

import pytest

from escalation_jobs import (GATEWAY, LOG, WITH_POSTGRES, ask, heard, manifest, operate, resolve,
                             resolve_statement, row_of, rows_of, sql)
from harness import eventually, program, run
from timing import drain, timers_held

CONFIG = WITH_POSTGRES + 'limits = { payload = "64KB"; };'
CANCELLED = {"__escalation_cancelled": True}


def error_of(hub, jid):
    return hub.ctl("wait", jid, "--timeout", 30).error


def quiet(system):
    """Waits until the gateway and the engine have dealt with all that has happened."""
    unsent = "SELECT count(*) FROM hmsh_internal.wakes WHERE sent_at IS NULL"
    eventually(lambda: sql(system, unsent) == ["0"], "every wake to be sent")
    drain(system)


@pytest.fixture
def no_gateway(shared):
    """Gives a pair of functions that stop the gateway and start it again."""
    def stop():
        quiet(shared)
        shared.ok("scale", GATEWAY, 0)
    yield stop, lambda: shared.ok("scale", GATEWAY, 1)
    shared.ok("scale", GATEWAY, 1)


# The row


def test_a_row_appears_with_every_field_and_the_rules_topic_and_key(shared, app):
    texts = {"role": "role", "type": "type", "subtype": "subtype", "description": "description",
             "originId": "origin_id", "parentId": "parent_id", "initiatedBy": "initiated_by",
             "createdBy": "created_by", "traceId": "trace_id", "spanId": "span_id",
             "taskId": "task_id", "taskQueue": "task_queue", "workflowType": "workflow_type",
             "assignee": "assigned_to"}
    block = {**{key: f"the {key}" for key in texts}, "entity": "{t.output.data.n}",
             "priority": {"@pipe": [["{t.output.data.n}", 5], ["{@math.subtract}"]]},
             "expiresAt": "2031-01-02T03:04:05Z", "durationMinutes": 5,
             "metadata": {"n": "{t.output.data.n}", "deep": {"kept": "{t.output.data.n}"}},
             "envelope": "{t.output.data}", "escalationPayload": {"a": ["{t.output.data.n}"]}}
    jid, row = ask(shared.deploy(manifest(block, rule=True), app), key="k-1", n=7)

    assert {key: row[column] for key, column in texts.items()} == {k: f"the {k}" for k in texts}
    assert (row["entity"], row["priority"], row["expires_at"][:10]) == ("7", 2, "2031-01-02")
    assert row["metadata"] == {"n": 7, "deep": {"kept": "{t.output.data.n}"}}
    assert row["envelope"] == {"key": "k-1", "n": 7} and row["escalation_payload"] == {"a": [7]}
    assert (row["namespace"], row["app_id"], row["workflow_id"]) == ("hmsh", app, jid)
    assert (row["topic"], row["signal_key"]) == ("answer", "k-1") and row["assigned_until"]


def test_a_block_that_comes_to_nothing_makes_no_row(shared, app):
    block = {"role": "{t.output.data.absent}", "description": "unused"}
    hub = shared.deploy(manifest(block, rule=True), app)
    jid = hub.ok("start", "ask", {"key": "k"})["jid"]
    hub.ok("signal", "answer", {"id": "k"})
    assert heard(hub, jid) == {"id": "k"}
    quiet(shared)
    assert rows_of(shared, jid) == []

    hub = shared.deploy(manifest(block), app + "b")
    assert "nobody could answer" in hub.ctl("run", "ask", {}).error["message"]


def test_describe_names_the_role(shared, app):
    hub = shared.deploy(manifest(sleep="1h"), app)
    jid, row = ask(hub)
    [run] = hub.ok("describe", jid)["open"]
    assert run["waiting_for"].startswith("escalation for role clerk, or timer, ")
    assert run["escalation"] == row["id"]


@pytest.mark.parametrize("block, data, cause", [
    ({"batch": []}, {}, "batch"),
    ({"priority": "{t.output.data.p}"}, {"p": "soon"}, "priority"),
    ({"description": "{t.output.data.p}"}, {"p": "a\0b"}, "description holds a NUL"),
    ({"metadata": "{t.output.data}"}, {"a\0": 1}, "metadata holds a NUL"),
])
def test_a_bad_declaration_fails_its_run_and_blocks_no_other(shared, app, block, data, cause):
    bad = shared.deploy(manifest({"role": "clerk", **block}), app)
    jid = bad.ok("start", "ask", data)["jid"]
    ask(shared.deploy(manifest(), app + "b"))
    message = error_of(bad, jid)["message"]
    assert message.startswith('activity "review": ') and cause in message
    assert rows_of(shared, jid) == []


def test_half_a_surrogate_pair_is_stored_as_a_replacement_character(shared, app):
    hub = shared.deploy(manifest({"role": "clerk", "description": "{t.output.data.p}"}), app)
    assert ask(hub, p="a\ud800")[1]["description"] == "a\ufffd"


def test_rubbish_in_the_log_goes_to_the_dead_letters(shared, app):
    hub, redis = shared.deploy(manifest(), app), shared.redis()
    redis.call("XADD", LOG, "*", f"open:{app}", "{")
    redis.call("XADD", LOG, "*", f"dance:{app}", "{}")
    ask(hub)
    eventually(lambda: len(hub.ok("dead-letters")) == 2)


def test_with_postgres_disabled_the_run_fails(system):
    error = system.deploy(manifest()).ctl("run", "ask", {}).error
    assert "postgres.enabled" in error["message"] and not system.ps(GATEWAY)


def test_with_postgres_disabled_an_escalation_draws_a_warning(system):
    path = system.write("asks.yaml", manifest().replace("APP", "asks"))
    [warning] = system.ok("deploy", path)["warnings"]
    assert "has an escalation, which needs Postgres" in warning
    config = system.write("other.conf", 'apps = ["asks.yaml"]; postgres = { enabled = false; };')
    checked = run("hotmesh-supervisor", "-t", "-c", config)
    assert checked.status == 0 and "has an escalation, which needs Postgres" in checked.err


# What the hook hears


@pytest.mark.parametrize("rule", [True, False])
def test_an_answer_reaches_the_hook_with_who_gave_it(shared, app, rule):
    hub = shared.deploy(manifest(rule=rule), app)
    jid, row = ask(hub, key="k")
    assert resolve(shared, row, {"yes": [1]}, resolvedBy={"id": "u1", "email": "u@x.test"})["ok"]
    value = {"yes": [1], "$resolution": {"escalationId": row["id"], "resolvedBy": "u1",
                                         "resolvedByEmail": "u@x.test"}}
    assert heard(hub, jid) == ({"id": "k", "data": value} if rule else value)


def test_no_payload_is_an_empty_answer(shared, app):
    hub = shared.deploy(manifest(rule=True), app)
    jid, row = ask(hub, key="k")
    operate(shared, "resolve", id=row["id"])
    assert heard(hub, jid) == {"id": "k", "data": {}}


def test_a_cancelled_row_is_a_mark_with_a_rule_and_410_without(shared, app):
    ruled, plain = shared.deploy(manifest(rule=True), app), shared.deploy(manifest(), app + "b")
    (first, first_row), (second, second_row) = ask(ruled, key="k"), ask(plain)
    operate(shared, "cancel", id=first_row["id"])
    operate(shared, "cancel", id=second_row["id"])
    assert heard(ruled, first) == {"id": "k", "data": CANCELLED}
    assert error_of(plain, second)["code"] == 410


@pytest.mark.parametrize("rule, expected", [(True, {"id": "k", "data": {}}), (False, CANCELLED)])
def test_an_answer_cannot_pass_for_a_cancellation(shared, app, rule, expected):
    hub = shared.deploy(manifest(rule=rule), app)
    jid, row = ask(hub, key="k")
    resolve(shared, row, CANCELLED)
    assert heard(hub, jid) == expected


@pytest.mark.parametrize("payload, cause", [
    ("jsonb_build_object('a', repeat('x', 70000))", "limits.payload"),
    ("(repeat('{\"a\":', 1500) || '1' || repeat('}', 1500))::jsonb", "deep"),
])
def test_an_answer_past_the_limits_fails_its_run(shared, app, payload, cause):
    hub = shared.deploy(manifest(), app)
    jid, row = ask(hub)
    sql(shared, f"SELECT hmsh_resolve(jsonb_build_object('id', '{row['id']}', "
                f"'resolverPayload', {payload}))")
    assert cause in error_of(hub, jid)["message"]


@pytest.mark.parametrize("rule", [True, False])
def test_a_timeout_expires_the_row_and_ends_the_sleep(shared, app, rule):
    hub = shared.deploy(manifest(rule=rule, sleep="50ms"), app)
    jid = hub.ok("start", "ask", {"key": "k"})["jid"]
    assert list(heard(hub, jid)) == ["timestamp"]
    [row] = rows_of(shared, jid)
    assert resolve(shared, row, {}) == {"ok": False, "reason": "already-expired"}


def test_a_batch_wakes_its_hook_with_the_last_item(shared, app):
    hub = shared.deploy(manifest({"role": "clerk", "batch": ["a", "{t.output.data.b}"]}), app)
    jid, row = ask(hub, b="bee")
    for key in ("bee", "a"):
        operate(shared, "resolveBatchItem", id=row["id"], itemKey=key, payload={"k": key})
    assert heard(hub, jid) == {"a": {"k": "a"}, "bee": {"k": "bee"}}


def test_an_accumulator_wakes_its_hook_at_its_maximum(shared, app):
    hub = shared.deploy(manifest({"role": "clerk", "accumulate": {"max": 2}}), app)
    jid, row = ask(hub)
    for key in "xy":
        operate(shared, "accumulateItem", id=row["id"], itemKey=key)
    value = heard(hub, jid)
    assert ([item["itemKey"] for item in value["$accumulated"]], value["$trigger"]) == (
        ["x", "y"], "count")


def test_an_expired_accumulator_gives_its_collection_even_if_empty(shared, app):
    hub = shared.deploy(manifest({"role": "clerk", "accumulate": {}}, True, sleep="50ms"), app)
    assert hub.ok("run", "ask", {"key": "k"})["data"]["heard"] == {
        "id": "k", "data": {"$accumulated": [], "$trigger": "timeout"}}


@pytest.mark.parametrize("partial", [True, False])
def test_an_expired_batch_gives_its_items_only_if_asked_to(shared, app, partial):
    block = {"role": "clerk", "batch": ["a", "b"], "partialOnTimeout": partial}
    hub = shared.deploy(manifest(block, sleep="50ms"), app)
    with timers_held(shared):
        jid, row = ask(hub)
        operate(shared, "resolveBatchItem", id=row["id"], itemKey="a", payload={"n": 1})
    if partial:
        value = {"a": {"n": 1}, "$trigger": "timeout"}
        assert heard(hub, jid) == value == row_of(shared, jid, "expired")["resolver_payload"]
    else:
        assert list(heard(hub, jid)) == ["timestamp"]


def test_two_approvals_in_one_job_do_not_collide(shared, app):
    source = json.loads(manifest())
    graph = source["app"]["graphs"][0]
    graph["activities"]["other"] = {"type": "hook", "escalation": {"role": "boss"},
                                    "job": {"maps": {"boss": "{$self.hook.data.by}"}}}
    graph["transitions"]["t"].append({"to": "other"})
    hub = shared.deploy(json.dumps(source), app)
    jid = hub.ok("start", "ask", {})["jid"]
    eventually(lambda: len(rows_of(shared, jid)) == 2)
    for row in rows_of(shared, jid):
        resolve(shared, row, {"by": row["role"]})
    assert hub.ok("wait", jid)["data"] == {"heard": {"by": "clerk"}, "boss": "boss"}


# Other ends of a wait


def test_a_final_signal_cancels_the_row_and_a_pending_one_does_not(shared, app):
    hub = shared.deploy(manifest(rule=True), app)
    jid, row = ask(hub, key="k")
    hub.ok("signal", "answer", {"id": "k", "n": 1}, "--code", 202, "--status", "pending")
    quiet(shared)
    assert row_of(shared, jid)["id"] == row["id"]
    hub.ok("signal", "answer", {"id": "k", "n": 2})
    assert heard(hub, jid) == {"id": "k", "n": 2}
    row_of(shared, jid, "cancelled")


@pytest.mark.parametrize("command", ["interrupt", "scrub"])
def test_ending_the_job_cancels_its_row_with_no_wake(shared, app, command):
    hub = shared.deploy(manifest(), app)
    jid, _ = ask(hub)
    hub.ok(command, jid)
    row_of(shared, jid, "cancelled")
    assert sql(shared, f"SELECT 1 FROM hmsh_internal.wakes WHERE jid = '{jid}'") == []


@pytest.mark.parametrize("sibling", [
    {"type": "hook", "statusThreshold": 2},
    {"type": "hook", "persist": True},
])
def test_a_threshold_or_the_jobs_expiry_cancels_the_row(shared, app, sibling):
    source = json.loads(manifest())
    graph = source["app"]["graphs"][0]
    graph["expire"] = 1
    graph["activities"]["sibling"] = sibling
    graph["transitions"]["t"].append({"to": "sibling"})
    row_of(shared, shared.deploy(json.dumps(source), app).ok("start", "ask", {})["jid"],
           "cancelled")


def test_a_later_job_with_the_same_id_has_a_row_of_its_own(shared, app):
    hub = shared.deploy(manifest(rule=True), app)
    hub.ok("start", "ask", {"key": "k"}, "--id", app)
    first = row_of(shared, app)
    resolve(shared, first, {"n": 1})
    heard(hub, app)
    hub.ok("scrub", app)
    hub.ok("start", "ask", {"key": "k"}, "--id", app)
    assert row_of(shared, app)["signal_key"] == "k"
    hub.ok("interrupt", app)
    row_of(shared, app, "cancelled")
    first = operate(shared, "get", id=first["id"])
    assert (first["status"], first["signal_key"]) == ("resolved", None)


# Rows that belong to no wait


@pytest.mark.parametrize("topic, given", [("answer", "answer"), ("APP.wfs.signal", "unknown"),
                                          ("APP.wfs.wait", None)])
def test_a_row_with_a_key_sends_an_ordinary_signal_that_is_kept(shared, app, topic, given):
    hub = shared.deploy(manifest({}, rule=True).replace('"answer"', f'"{topic}"'), app)
    row = operate(shared, "create", appId=app, signalKey="k", topic=given)
    resolve(shared, row, {"n": 1})
    quiet(shared)
    assert hub.ok("run", "ask", {"key": "k"})["data"]["heard"] == {"id": "k", "data": {"n": 1}}


def test_a_wake_with_no_rule_to_go_to_is_logged_and_dropped(shared, app):
    row = operate(shared, "create", appId=app, signalKey="k", topic="nowhere")
    assert resolve(shared, row, {})["ok"]
    shared.wait_log(f"escalation {row['id']} .* no hook rule")
    quiet(shared)


# Between Redis and Postgres


def test_a_repeated_open_makes_no_second_row_even_after_settlement(shared, app, no_gateway):
    hub, redis, (stop, start) = shared.deploy(manifest(), app), shared.redis(), no_gateway
    stop()
    jid = hub.ok("start", "ask", {})["jid"]
    [(_, request)] = eventually(lambda: redis.call("XRANGE", LOG, "-", "+"))
    redis.call("XADD", LOG, "*", *request)
    start()
    resolve(shared, row_of(shared, jid), {"n": 1})
    assert heard(hub, jid) == {"n": 1}
    redis.call("XADD", LOG, "*", *request)
    quiet(shared)
    assert [row["status"] for row in rows_of(shared, jid)] == ["resolved"]


def test_a_wait_that_redis_makes_again_hears_the_answer_that_it_missed(shared, app, no_gateway):
    hub, redis, (stop, start) = shared.deploy(manifest(), app), shared.redis(), no_gateway
    stop()
    jid = hub.ok("start", "ask", {})["jid"]
    [(_, request)] = eventually(lambda: redis.call("XRANGE", LOG, "-", "+"))
    start()
    row = row_of(shared, jid)
    sql(shared, f"BEGIN; {resolve_statement(row['id'], {'n': 1})}"
                "UPDATE hmsh_internal.wakes SET sent_at = now(); COMMIT")
    redis.call("XADD", LOG, "*", *request)
    assert heard(hub, jid) == {"n": 1}


def test_a_wait_that_ends_before_its_row_is_made_leaves_none_pending(shared, app, no_gateway):
    hub, redis = shared.deploy(manifest(sleep="{t.output.data.s}"), app), shared.redis()
    no_gateway[0]()
    timed, ended = (hub.ok("start", "ask", {"s": s})["jid"] for s in (0.01, 3600))
    hub.ok("interrupt", ended)
    eventually(lambda: redis.call("XLEN", LOG) == 4)
    no_gateway[1]()
    row_of(shared, timed, "expired")
    row_of(shared, ended, "cancelled")


def test_a_resolve_that_reaches_the_row_before_the_timer_does_wins(shared, app, no_gateway):
    hub, redis = shared.deploy(manifest(sleep="10ms"), app), shared.redis()
    with timers_held(shared):
        jid, row = ask(hub)
        no_gateway[0]()
    eventually(lambda: redis.call("XLEN", LOG), "the timer to ask for expiry")
    assert resolve(shared, row, {"n": 1})["ok"]
    no_gateway[1]()
    assert heard(hub, jid) == {"n": 1}


def test_when_resolves_race_timeouts_each_job_hears_what_its_row_says(shared, app):
    hub = shared.deploy(manifest(sleep="{t.output.data.s}"), app)
    lines = "".join(json.dumps({"id": f"{app}-{n}", "s": 0.001 + n * 0.005}) + "\n"
                    for n in range(100))
    with (shared.folder / "race.jsonl").open("w+") as out:
        runner = shared.spawn(program("hotmeshctl"), *hub.prefix, "--json", "run", "ask",
                              "--batch", shared.write("race.in", lines), "--id-field", "id",
                              stdout=out)
        told = {}
        while runner.poll() is None:
            pending = sql(shared, f"SELECT id FROM hmsh_escalations WHERE app_id = '{app}' "
                                  "AND status = 'pending' ORDER BY created_at LIMIT 10")
            answers = sql(shared, "".join(resolve_statement(id_, {"id": id_}) for id_ in pending))
            told |= dict(line.split() for line in answers)
        out.seek(0)
        results = {job["metadata"]["jid"]: job["data"]["heard"] for job in map(json.loads, out)}
    rows = [line.split("|") for line in sql(
        shared, f"SELECT id, workflow_id, status FROM hmsh_escalations WHERE app_id = '{app}'")]
    assert len(rows) == len(results) == 100
    for id_, jid, status in rows:
        if told.get(id_) == "true":
            assert (status, results[jid]) == ("resolved", {"id": id_})
        else:
            assert (status, list(results[jid])) == ("expired", ["timestamp"])


def test_a_repeated_wake_ends_no_later_wait_on_its_key(shared, app):
    hub = shared.deploy(manifest(rule=True), app)
    first, row = ask(hub, key="k")
    resolve(shared, row, {"n": 1})
    heard(hub, first)
    second, later = ask(hub, key="k")
    sql(shared, "UPDATE hmsh_internal.wakes SET sent_at = NULL")
    quiet(shared)
    resolve(shared, later, {"n": 2})
    assert heard(hub, second)["data"] == {"n": 2}


def test_a_repeated_wake_of_a_row_with_no_wait_is_one_signal(shared, app):
    hub = shared.deploy(manifest({}, rule=True), app)
    resolve(shared, operate(shared, "create", appId=app, signalKey="k", topic="answer"), {"n": 1})
    quiet(shared)
    sql(shared, "UPDATE hmsh_internal.wakes SET sent_at = NULL")
    quiet(shared)
    hub.ok("signal", "answer", {"id": "k", "data": "next"})
    assert [hub.ok("run", "ask", {"key": "k"})["data"]["heard"]["data"] for _ in "12"] == [
        {"n": 1}, "next"]


def test_a_resolve_between_an_interrupt_and_its_cancel_is_kept_and_unheard(shared, app, no_gateway):
    hub = shared.deploy(manifest(), app)
    jid, row = ask(hub)
    no_gateway[0]()
    hub.ok("interrupt", jid)
    assert resolve(shared, row, {"n": 1})["ok"]
    no_gateway[1]()
    quiet(shared)
    row_of(shared, jid, "resolved")
    result = hub.ctl("wait", jid).json
    assert result["error"]["code"] == 410 and "heard" not in result["data"]
    assert hub.ok("dead-letters") == []


def test_two_installations_share_a_database(shared, new_system, app):
    url = f"host={shared.folder}/data/postgres port=5432 user=hotmesh dbname=postgres"
    other = new_system(f'postgres = {{ url = "{url}"; }};').start()
    hubs = {"here": shared.deploy(manifest(), app), "there": other.deploy(manifest(), app)}
    for name, hub in hubs.items():
        hub.ok("start", "ask", {}, "--id", app + name)
    for name, hub in hubs.items():
        resolve(shared, row_of(shared, app + name), {"to": name})
        assert heard(hub, app + name) == {"to": name}
    assert not other.ps("postgres")


def test_the_gateway_publishes_what_it_changes(shared, app):
    block = {"role": "clerk", "assignee": "u1"}
    hub, events = shared.deploy(manifest(block, sleep="{t.output.data.s}"), app), shared.redis()
    quiet(shared)
    events.call("PSUBSCRIBE", "system.escalation.*")
    timed = hub.ok("run", "ask", {"s": 0.01})["metadata"]["jid"]
    ended, _ = ask(hub, s=3600)
    hub.ok("interrupt", ended)
    seen = []
    for _ in range(6):
        channel, event = (message := events.read())[2], json.loads(message[3])
        assert channel == event["type"] and event["data"]["id"] in channel
        seen.append((event["workflow_id"], channel.rpartition(".")[2]))
    assert seen == [(timed, "created"), (timed, "claimed"), (timed, "expired"),
                    (ended, "created"), (ended, "claimed"), (ended, "cancelled")]
