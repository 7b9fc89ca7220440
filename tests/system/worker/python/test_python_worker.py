"""The Python package's worker and clients, on a real system."""

import asyncio
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from unittest.mock import AsyncMock

import pytest

import hotmesh
from escalation_jobs import WITH_POSTGRES
from harness import PATIENCE, eventually, free_port
from hotmesh import BlockingClient, Client, Failure, JobFailed, Retry, Worker, activity, workflow
from hotmesh.testing import Diverged, Environment, Stalled, check_history
from python_rig import Rig
from web import Api, listening

CONFIG = WITH_POSTGRES + listening() + 'redis = { fsync = "no"; }; limits = { payload = 1048576; };'
QUICKLY = Retry(initial_interval=0.001, maximum_interval=0.001)


@pytest.fixture
def rig(shared, app):
    with Rig(shared, app) as made:
        yield made


def waits_for(handle, text):
    eventually(lambda: text in str(handle.describe()["open"]), f"{handle} to wait for {text}")


def failure_of(handle):
    with pytest.raises(JobFailed) as caught:
        handle.result(PATIENCE)
    return caught.value


@dataclass
class Order:
    total: Decimal
    serial: int = 2 ** 80 + 1


class Declined(Exception):
    pass


@activity.defn
def charge(order: Order) -> Order:
    if order.total < 0:
        raise Declined("no funds")
    return Order(order.total + Decimal("0.01"), order.serial + 1)


@activity.defn
async def echo(value):
    return value


@workflow.defn
async def place(order: Order) -> Order:
    if order.total > 500:
        answer = await workflow.condition("approval", role="manager", timeout=timedelta(hours=4))
        if not answer["approved"]:
            raise workflow.Failure("rejected")
    return await workflow.execute_activity(charge, order, retry=Retry(maximum_attempts=1))


@workflow.defn
async def relay(name: str, *args):
    return await workflow.execute_activity(name, *args, retry=QUICKLY)


def test_an_order_is_started_before_any_worker_and_approved_by_an_early_signal(rig):
    async def main():
        client = await Client.connect(**rig.options)
        handle = await client.start(place, Order(Decimal("900.10")), id="o/7")
        await client.handle("o/7").signal("approval", {"approved": True})
        with pytest.raises(hotmesh.DuplicateJob):
            await client.start(place, Order(Decimal(1)), id="o/7")
        with pytest.raises(TimeoutError, match="has not ended"):
            await handle.result(timeout=0.01)
        async with Worker(client, workflows=[place], activities=[charge]):
            assert await handle.result() == Order(Decimal("900.11"), 2 ** 80 + 2)
            with pytest.raises(Declined, match="no funds") as failed:
                await client.execute(place, Order(Decimal(-1)))
        assert isinstance(failed.value, JobFailed) and "in charge" in failed.value.stack
        assert await client.handle("o/7").result() == {"total": "900.11", "serial": 2 ** 80 + 2}
        assert (await client.handle("o/7", place).result()).total == Decimal("900.11")

    asyncio.run(main())


def test_an_escalation_is_listed_claimed_and_resolved(rig):
    rig.serve(workflows=[place], activities=[charge])
    escalations = rig.client.escalations
    with closing(escalations.events("manager")) as events:
        assert next(events) == ("ready", {})
        handle = rig.client.start(place, Order(Decimal(900)))
        row = next(each["data"] for _, each in events if each["data"]["workflow_id"] == handle.id)
    other = rig.client.start(place, Order(Decimal(901)))  # it waits on the same id
    eventually(lambda: escalations.list(workflow_id=other.id))
    assert [each["id"] for each in escalations.list(workflow_id=handle.id)] == [row["id"]]
    assert escalations.claim(row["id"], "ada", duration_minutes=5)["entry"]["assigned_to"] == "ada"
    with pytest.raises(hotmesh.EscalationRefused) as refused:
        escalations.resolve(row["id"], {"approved": True}, assert_claim="bob")
    assert refused.value.reason == "claimed-by-other"
    escalations.resolve(row["id"], {"approved": False}, assert_claim="ada")
    assert str(failure_of(handle)) == "rejected"
    other.signal("approval", {"approved": True})
    assert other.result(PATIENCE).total == Decimal("901.01")

    made = escalations.create(role="clerk")
    escalations.resolve_all_or_none([{"id": made["id"], "resolver_payload": {"a_b": 1}}])
    assert escalations.get(made["id"])["resolver_payload"] == {"a_b": 1}


def test_every_operation_on_escalations_has_a_method(shared):
    paths = Api.of(shared).get("/openapi.json")["paths"]
    names = {path.rpartition("/")[2] for path in paths if path.startswith("/v1/escalations/")}
    methods = {name.replace("_", "") for name in vars(hotmesh.escalations.Escalations)}
    assert len(names) > 30 and {name.lower() for name in names - {"{operation}"}} <= methods


# The same workflow on the real engine and on that of hotmesh.testing


@workflow.defn
async def doubled(n: int) -> int:
    await workflow.entity.increment("hooks")
    return 2 * n


@workflow.defn
async def dozer() -> None:
    await workflow.condition("never")


async def code_of(call):
    try:
        return await call
    except Failure as failure:
        return type(failure).__name__, failure.code


@workflow.defn
async def tour(again: bool) -> list:
    entity, search = workflow.entity, workflow.search
    if again:
        await entity.set("before", 1)
        workflow.continue_as_new(False)
    seen = [
        await entity.merge("", {"a": {"b": 1}}), await entity.merge("a", {"c": [1]}),
        await entity.append("a.c", 2), await entity.prepend("a.c", 0),
        await entity.remove("a.c", 1), await entity.set("a.c.0", None),
        await entity.increment("n", Decimal("0.1")), await entity.increment("n", 0.2),
        await entity.toggle("on"), await entity.set_default("on", 5), await entity.delete("a.b"),
        await entity.delete("none"), await entity.get("none"), await code_of(entity.toggle("a")),
        await search.set({"city": "Oslo", "n": 2}), await search.increment("n", 3),
        await search.multiply("n", 1.5), await search.get("n"), await search.delete("n", "none"),
        await search.get_many("city", "n"), await workflow.execute_child(doubled, 2),
        await workflow.execute_hook(doubled, 3), await workflow.start_hook(doubled, 4),
        await workflow.signal("self", {"a": 1}), await workflow.condition("self"),
        await code_of(workflow.condition("never", timeout=0.001)), workflow.patched("new"),
        await code_of(workflow.execute_activity(echo, 1, misspelt=1)),
        await code_of(workflow.execute_activity(charge, Order(Decimal(-1)),
                                                retry=Retry(maximum_attempts=1))),
        await workflow.emit("news", {"n": 1}), await workflow.trace("span"),
        await workflow.start_child(dozer, id="dozer"), await workflow.interrupt("dozer"),
        await workflow.interrupt("unknown"), await asyncio.sleep(0.001),
        await asyncio.gather(*(workflow.execute_activity(echo, n) for n in range(70))),
    ]
    child = asyncio.create_task(workflow.execute_child(dozer))
    await asyncio.sleep(0.001)
    child.cancel()
    return [seen, await asyncio.gather(child, return_exceptions=True) and child.cancelled(),
            (await entity.get()).keys() - {"hooks"}, workflow.info().job_id]


@pytest.mark.parametrize("cached", [1000, 0])
def test_each_step_gives_the_same_on_a_server_and_in_a_test(rig, cached):
    functions = {"workflows": [tour, doubled, dozer], "activities": [echo, charge]}
    rig.serve(**functions, max_cached_workflows=cached)
    handle = rig.client.start(tour, True, id="t")
    with Environment(**functions) as env:
        assert handle.result(PATIENCE) == env.execute(tour, True, id="t")
    assert handle.state()["data"]["context"]["n"] == 0.3
    check_history(handle.export(), functions["workflows"])


# Activities


def test_an_attempt_has_its_key_and_checkpoint_and_its_progress_is_followed(rig):
    attempts = []

    @activity.defn
    def load(pages: int) -> int:
        info, page = activity.info(), activity.checkpoint(int) or 0
        attempts.append((info.idempotency_key, info.attempt, info.job_id, page))
        activity.progress(page + 1)
        if page + 1 < pages:
            raise OSError("the line is down")
        with pytest.raises(hotmesh.ConversionError, match="65536 bytes"):
            activity.progress("x" * 70_000)
        return page + 1

    rig.serve(workflows=[relay], activities=[load])
    handle = rig.client.start(relay, "load", 3)
    assert [report["progress"] for report in handle.progress()] == [1, 2, 3]
    assert handle.result() == 3
    assert attempts == [(attempts[0][0], n + 1, handle.id, n) for n in range(3)]


def test_activities_that_block_a_thread_or_the_loop_keep_their_leases(rig):
    runs = []

    @activity.defn
    def on_thread() -> None:
        runs.append(threading.current_thread())
        time.sleep(2.6)

    @activity.defn
    async def on_loop() -> None:
        runs.append(threading.current_thread())
        time.sleep(2.6)

    rig.serve(workflows=[relay])
    rig.serve(activities=[on_thread, on_loop], lease=1)
    first = rig.client.start(relay, "on_thread")
    eventually(lambda: runs)
    assert rig.client.execute(relay, "on_loop") is first.result() is None
    assert len(set(runs)) == len(runs) == 2


def test_a_cancel_reaches_both_kinds_of_activity_and_the_workflow_learns_the_outcome(rig):
    running = []

    @activity.defn
    def stubborn() -> str:
        running.append(1)
        return f"finished, {activity.wait_for_cancel(PATIENCE)}, {activity.is_cancelled()}"

    @activity.defn
    async def obedient() -> None:
        running.append(1)
        await asyncio.Event().wait()

    @workflow.defn
    async def both() -> list:
        steps = [workflow.start_activity(stubborn), workflow.start_activity(obedient)]
        try:
            return await asyncio.gather(*steps)
        except asyncio.CancelledError:
            return [await code_of(step.outcome()) for step in steps]

    rig.serve(workflows=[both, dozer], activities=[stubborn, obedient])
    handle, idle = rig.client.start(both), rig.client.start(dozer)
    eventually(lambda: len(running) == 2)
    handle.cancel()
    idle.cancel("enough")
    assert handle.result(PATIENCE) == ["finished, True, True", ["Withdrawn", 593]]
    assert (failure_of(idle).code, str(failure_of(idle))) == (410, "enough")


def test_a_workflow_that_never_waits_is_logged_once_with_its_line(rig, caplog, monkeypatch):
    @workflow.defn
    async def spinning() -> str:
        while not any("blocks its worker" in message for message in caplog.messages):
            pass
        return "freed"

    monkeypatch.setattr("hotmesh._tasks.watchdog._PATIENCE_SECONDS", 0.05)
    rig.serve(workflows=[spinning])
    assert rig.client.start(spinning, id="spin").result(PATIENCE) == "freed"
    [message] = [each for each in caplog.messages if "blocks its worker" in each]
    assert message.startswith('workflow "spinning" of job "spin" has run for over 0.05 s')
    assert f'File "{__file__}", line' in message and "in spinning" in message
    assert "executor.py" not in message


def test_no_more_activities_run_at_once_than_the_limit(rig):
    running, counts = [], []

    @activity.defn
    def counted() -> None:
        running.append(1)
        counts.append(len(running))
        time.sleep(0.02)
        running.pop()

    handles = [rig.client.start(relay, "counted") for _ in range(12)]  # these create the app
    rig.serve(workflows=[relay])
    waits_for(handles[-1], "counted")
    rig.serve(activities=[counted], max_concurrent_activities=3)
    assert [handle.result(PATIENCE) for handle in handles] == [None] * 12 and max(counts) == 3


def test_a_result_that_cannot_be_sent_fails_its_job_and_no_other(rig):
    @activity.defn
    def make(size: int):
        return "x" * size if size else object()

    rig.serve(workflows=[relay], activities=[make])
    sizes = (0, 1_500_000, 5_000_000, 500_000)
    odd, large, huge, fine = (rig.client.start(relay, "make", size) for size in sizes)
    assert len(fine.result(PATIENCE)) == 500_000
    assert "cannot be sent as JSON" in str(failure_of(odd))
    assert "limit" in str(failure_of(large)) and "limit" in str(failure_of(huge))


def test_an_activity_is_completed_later(rig):
    left = []

    @activity.defn
    def deferred() -> None:
        left.append(activity.info().metadata)
        raise activity.CompleteLater

    rig.serve(workflows=[relay], activities=[deferred])
    good, bad = rig.client.start(relay, "deferred"), rig.client.start(relay, "deferred")
    eventually(lambda: len(left) == 2)
    by_job = {metadata["jid"]: metadata for metadata in left}
    rig.client.reply(by_job[good.id], {"n": 1})
    rig.client.reply(by_job[bad.id], error=Failure("lost"))
    assert good.result(PATIENCE) == {"n": 1} and str(failure_of(bad)) == "lost"


def test_task_queues_and_interceptors(rig, caplog):
    seen = []

    @contextmanager
    def noted(info):
        seen.append((type(info), info.name))
        yield

    @workflow.defn
    async def outer() -> list:
        return [await workflow.execute_child(relay, "echo", {"a": 1}),
                await workflow.execute_activity(echo, 2, task_queue=""),
                await code_of(workflow.execute_activity("absent", retry=Retry(maximum_attempts=1)))]

    rig.serve(workflows=[outer, relay], activities=[echo], task_queue="q", interceptors=[noted])
    rig.serve(activities=[echo])
    assert rig.client.execute(outer, task_queue="q") == [{"a": 1}, 2, ["ActivityError", 598]]
    assert seen == [(workflow.Info, "outer"), (workflow.Info, "relay"), (activity.Info, "echo")]
    assert set(rig.client.counts()["topics"]) == {"q-outer", "q-relay"}
    assert 'failed on attempt 1' in caplog.text and 'no activity named "absent"' in caplog.text


class Hex:
    def encode(self, text):
        return text.encode().hex()

    def decode(self, encoded):
        return bytes.fromhex(encoded).decode()


def test_a_codec_hides_arguments_results_and_signals(rig):
    @workflow.defn
    async def private(first: str, again: bool) -> list:
        if again:
            workflow.continue_as_new(first, False)
        return [await workflow.execute_child(relay, "echo", first), await workflow.condition("go")]

    rig.options["codec"] = Hex()
    rig.serve(workflows=[private, relay], activities=[echo], task_queue="q")
    handle = BlockingClient(**rig.options).start(private, "secret 1", True, task_queue="q")
    handle.signal("go", "secret 2")
    assert handle.result(PATIENCE) == ["secret 1", "secret 2"]
    exports = [rig.client.handle(row["jid"]).export() for row in rig.client.jobs()]
    assert len(exports) == 2 and "secret" not in str(exports)
    check_history(handle.export(), [private], task_queue="q", codec=Hex())
    with pytest.raises(hotmesh.ConversionError, match="stored with a codec"):
        rig.client.handle(handle.id).result()


GRAPH = """
app:
  id: APP
  version: '1'
  graphs:
    - subscribes: pay
      activities:
        trigger: {type: trigger}
        w:
          type: worker
          topic: card.charge
          input: {maps: {cents: '{trigger.output.data.cents}', card: visa}}
          job: {maps: {response: '{$self.output.data.receipt}'}}
        h: {type: hook}
      transitions: {trigger: [{to: w}], w: [{to: h}]}
      hooks:
        done: [{to: h, conditions: {match: [{expected: all, actual: '{$self.hook.data.id}'}]}}]
"""


def test_a_graph_is_deployed_and_an_activity_serves_its_topic(rig):
    @activity.defn(name="card.charge")
    def charge_card(card: str, cents: int) -> dict:
        if not cents:
            raise Failure("nothing to pay", 402, retryable=False)
        return {"receipt": f"{card} {cents}"}

    client = rig.client
    with pytest.raises(hotmesh.BadRequest) as refused:
        client.deploy(GRAPH.replace("APP", client.app).replace("type: hook", "type: hok"))
    assert refused.value.details[0]["line"] == 14
    client.activate(client.deploy(GRAPH.replace("APP", client.app))["version"])
    rig.serve(activities=[charge_card])
    handle = client.start("pay", {"cents": 5})
    client.signal_graph("done", {"id": "all"}, job=handle.id)
    assert handle.result(PATIENCE) == {"response": "visa 5"}
    assert failure_of(client.start("pay", {"cents": 0})).code == 402
    with pytest.raises(hotmesh.NotFound, match="pya"):
        client.start("pya", {})

    eventually(lambda: any(point["done"] for point in client.trend()["points"]))
    assert client.trend(timedelta(hours=3))["step_ms"] == 900_000
    assert [row["topic"] for row in client.queues()] == ["card.charge"]

    letters = client.dead_letters
    client.signal_graph("done", {"lacks": "an id"})
    [first] = eventually(letters.list)
    assert letters.list(text="nothing like it") == letters.list(after=first["id"]) == []
    letters.resend(first["id"])
    with pytest.raises(hotmesh.NotFound):
        letters.dismiss(first["id"])
    letters.dismiss(eventually(letters.list)[0]["id"])
    assert letters.list() == []


# Operating


def test_changed_code_is_stuck_until_it_is_fixed_and_a_failed_job_is_retried(rig):
    def version(first, last):
        @workflow.defn(name="flow")
        async def flow() -> int:
            await workflow.execute_activity(first, 1)
            await workflow.condition("go")
            return await workflow.execute_activity(charge, Order(Decimal(last)),
                                                   retry=Retry(maximum_attempts=1))
        return [flow]

    rig.serve(activities=[echo, charge])
    with rig.serve(workflows=version("echo", -1), build="v1"):
        handle = rig.client.start("flow")
        waits_for(handle, "go")
    with pytest.raises(Diverged):
        check_history(handle.export(), version("other", 1))
    with rig.serve(workflows=version("other", 1), build="v2"):
        rig.client.signal("go")
        handle.move()
        stuck = eventually(lambda: handle.describe().get("stuck"))
    assert stuck == 'step 1 was activity "echo", now "other"'
    with rig.serve(workflows=version("echo", -1), build="v1"):
        rig.client.move_build("v2", to="v1")
        assert failure_of(handle).type == "Declined"
    with rig.serve(workflows=version("echo", 1), build="v3"):
        handle.retry()
        assert handle.result(PATIENCE)["total"] == "1.01"
    rig.client.activate_build("v1")
    assert [row["build"] for row in rig.client.versions()
            if row.get("build") and row["active"]] == ["v1"]


def test_settings_schedules_hooks_and_lists(rig):
    @workflow.defn(schedule={"cron": "0 0 29 2 *"}, timeout=timedelta(days=1))
    async def nightly(days: int = 7) -> int:
        await workflow.emit("news", {"days": days})
        return await workflow.condition("end")

    client = rig.client
    rig.serve(workflows=[nightly, doubled])
    eventually(client.schedules.list)
    client.schedules.pause(nightly)
    assert client.schedules.list()[0]["paused"]
    client.schedules.resume("nightly")
    with closing(client.events("news")) as events:
        assert next(events)[0] == "ready"
        handle = client.handle(client.schedules.trigger(nightly))
        assert next(events)[1]["job"]["data"] == {"days": 7}
    handle.hook(doubled, 1)
    eventually(lambda: handle.state()["data"].get("context") == {"hooks": 1})
    handle.interrupt("over", code=444)
    assert failure_of(handle).code == 444
    handle.scrub()
    with pytest.raises(hotmesh.NotFound):
        handle.result()
    assert client.request("GET", "queues") and client.request("GET", "/v1/me")["admin"]

    @workflow.defn(timeot="1d")
    async def misspelt() -> None: ...

    with pytest.raises(hotmesh.BadRequest, match="timeot"):
        rig.serve(workflows=[misspelt])


def test_many_starts_share_requests_and_a_bad_one_fails_alone(rig):
    async def main():
        client = Client(**rig.options)
        results = await asyncio.gather(
            client.start(doubled, 1, misspelt=1), client.start(relay, "x" * 2_000_000),
            *(client.execute(doubled, n) for n in range(230)), return_exceptions=True)
        return results, [row async for row in client.jobs(state="done")]

    rig.serve(workflows=[doubled])
    (misspelt, large, *results), rows = asyncio.run(main())
    assert isinstance(misspelt, hotmesh.BadRequest) and "misspelt" in str(misspelt)
    assert isinstance(large, hotmesh.BadRequest) and large.code == 413
    assert results == list(range(0, 460, 2)) and len({row["jid"] for row in rows}) == 230
    assert len(list(rig.client.jobs(limit=205))) == 205
    assert len(rig.client.scrub_jobs(topic=doubled, limit=205).jobs) == 205
    assert rig.client.count_jobs() == 25


def test_the_blocking_client_is_shared_by_threads_and_works_after_a_fork(rig):
    rig.serve(workflows=[doubled])
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: rig.client.execute(doubled, n), range(16))
    assert list(results) == list(range(0, 32, 2))
    script = """if True:
        import hotmesh, os
        client = hotmesh.BlockingClient.connect()
        assert client.execute("doubled", 1) == 2
        child = os.fork()
        assert client.execute("doubled", child) == 2 * child
        assert not child or os.wait()[1] == 0"""
    process = rig.system.spawn(sys.executable, "-c", script, env=rig.env)
    assert process.wait(PATIENCE) == 0, rig.system.log("spawned.log")


def test_a_wrong_connection_or_worker_is_refused_with_its_cause(rig, monkeypatch):
    monkeypatch.delenv("HOTMESH_URL", raising=False)
    with pytest.raises(ValueError, match="set HOTMESH_URL"):
        BlockingClient(app="shop")
    with pytest.raises(hotmesh.Unauthorized):
        BlockingClient.connect(**{**rig.options, "token": "wrong"})
    with pytest.raises(hotmesh.Unavailable, match="cannot reach"):
        BlockingClient.connect(**{**rig.options, "url": f"http://127.0.0.1:{free_port()}"},
                               retry_for=0)
    client = Client(**{**rig.options, "token": "wrong"})
    for functions in ({"workflows": [doubled]}, {"activities": [echo]}):
        with pytest.raises(hotmesh.Unauthorized):
            asyncio.run(Worker(client, **functions).run())
    with pytest.raises(TypeError, match="not marked with @workflow.defn"):
        Worker(client, workflows=[echo])
    with pytest.raises(TypeError, match=r"takes 1 argument\(s\), but got 2"):
        rig.client.start(doubled, 1, 2)


# Search and flow control


def test_a_workflow_can_be_the_first_job_of_each_new_app(rig):
    for number in range(3):
        client = BlockingClient(**{**rig.options, "app": f"{rig.client.app}-{number}"})
        assert client.start(doubled, 1).describe()["state"] == "running"


@workflow.defn
async def account(given: dict) -> dict:
    await workflow.entity.merge("", {"age": given["age"]})
    if given["age"] < 0:
        raise Failure("Not born yet")
    return await workflow.condition("close") if given["age"] else {"closed": True}


def test_jobs_are_found_by_each_filter(rig):
    def found(**filters):
        ids = {row["jid"] for row in client.jobs(**filters)}
        assert client.count_jobs(**filters) == len(ids)
        return ids

    client, began = rig.client, datetime.now(UTC) - timedelta(minutes=1)
    rig.serve(workflows=[account])
    ada = client.start(account, {"age": 36, "name": "Åda &=", "n": 2 ** 70 + 1}, id="a-1",
                       entity="user", search={"floor": 3})
    client.execute(account, {"age": 0, "n": 2 ** 70}, id="a-2")
    failure_of(client.start(account, {"age": -1}, id="b-1"))
    waits_for(ada, "close")
    for filters in ({"input": {"name": "Åda &="}}, {"input": {"n": 2 ** 70 + 1}},
                    {"label": "user"}, {"entity": {"age": 36}}, {"where": {"age": {"$gte": 18}}},
                    {"search": {"floor": 3}}, {"topic": account, "state": "running"}):
        assert found(**filters) == {"a-1"}, filters
    assert found(data={"response": {"closed": True}}) == {"a-2"}
    assert found(error="not BORN") == {"b-1"} and found(id_prefix="a-") == {"a-1", "a-2"}
    for since in (began, timedelta(hours=1), 3600, "1h", date(2020, 1, 1)):
        assert len(found(since=since, parent=None)) == 3 and not found(until=since), since
    with pytest.raises(hotmesh.BadRequest, match="inptu"):
        client.count_jobs(inptu={})


def test_a_list_that_lacks_history_is_given_only_on_request(rig, monkeypatch):
    page = {"jobs": [{"jid": "j"}], "next": None, "count": 1, "partial": True}
    monkeypatch.setattr(rig.client._async._http, "call", AsyncMock(return_value=page))
    with pytest.raises(hotmesh.Unavailable, match="history"):
        list(rig.client.jobs())
    assert rig.client.count_jobs(partial=True) == rig.client.count_jobs(state="running") == 1


def test_many_jobs_are_changed_by_a_filter(rig):
    def changed(result):
        assert not result.refused
        return sorted(result.jobs)

    client = rig.client
    rig.serve(workflows=[account])
    jobs = [client.start(account, {"age": age}, id=f"j{age}") for age in (1, 2, 3, -1)]
    failure_of(jobs[3])
    with pytest.raises(hotmesh.BadRequest, match="filter"):
        client.cancel_jobs(reason="that is no filter")
    assert changed(client.cancel_jobs(id_prefix="j", dry_run=True)) == ["j1", "j2", "j3"]
    assert changed(client.pause_jobs(topic=account)) == ["j1", "j2", "j3"]
    assert client.count_jobs(state="paused") == 3
    assert changed(client.resume_jobs(id_prefix="j")) == ["j1", "j2", "j3"]
    assert changed(client.cancel_jobs(input={"age": 1}, reason="over")) == ["j1"]
    assert changed(client.interrupt_jobs(input={"age": 2}, code=444)) == ["j2"]
    assert (str(failure_of(jobs[0])), failure_of(jobs[1]).code) == ("over", 444)
    assert changed(client.retry_jobs(error="born", dry_run=True)) == ["j-1"]
    refused = client.pause_jobs(state="failed").refused
    assert list(refused) == ["j-1"] and isinstance(refused["j-1"], hotmesh.Conflict)
    assert changed(client.retry_jobs(error="born", from_step=1)) == ["j-1"]
    assert changed(client.scrub_jobs(state="running", input={"age": 3})) == ["j3"]
    with pytest.raises(hotmesh.NotFound):
        jobs[2].describe()


@workflow.defn
async def cart(owner: str) -> list:
    return [owner, await workflow.condition("add"), await workflow.condition("add")]


@workflow.defn(debounce={"key": "{$input.sku}", "period": timedelta(seconds=1)})
async def debounced(change: dict) -> int:
    return change["n"]


@workflow.defn(singleton={"key": "{$input.sku}"})
async def skipping(change: dict) -> list:
    return [change["n"], await workflow.condition("go")]


@workflow.defn(singleton={"conflict": "cancel"})
async def ousting(n: int) -> int:
    return n + await workflow.condition("go")


@pytest.fixture(params=["server", "kit"])
def either(request):
    """A client of the real system, or an Environment."""
    functions = [cart, debounced, skipping, ousting]
    if request.param == "kit":
        with Environment(workflows=functions) as env:
            yield env
    else:
        rig = request.getfixturevalue("rig")
        rig.serve(workflows=functions)
        yield rig.client


def test_a_start_uses_replaces_or_signals_the_job_that_has_its_id(either):
    old = either.start(cart, "old", id="c")
    assert either.start(cart, "unused", id="c", if_exists="use").existing and not old.existing
    with pytest.raises(hotmesh.DuplicateJob):
        either.start(ousting, 1, id="c", if_exists="use")
    either.start(cart, "ada", id="c", if_exists="replace", signal="add", signal_data="kettle")
    assert either.execute(cart, "unused", id="c", signal="add") == ["ada", "kettle", None]
    again = either.start(cart, "bob", id="c", signal="add", signal_data=Order(Decimal(1), 2))
    again.signal("add", 0)
    assert not again.existing and again.result() == ["bob", {"total": "1", "serial": 2}, 0]
    for wrong in ({"if_exists": "keep"}, {"priority": 6}, {"fairness_weight": -1}, {"ide": "c"}):
        with pytest.raises(hotmesh.BadRequest):
            either.start(cart, "ada", **wrong)


def test_starts_with_one_key_are_debounced_skipped_or_cancelled(either):
    changes = [{"sku": sku, "n": n} for n, sku in enumerate("aab")]
    burst = [either.start(debounced, change) for change in changes]
    first, second, other = (either.start(skipping, change) for change in changes)
    ousted, newest = either.start(ousting, 10), either.start(ousting, 20)
    for job, value in ((first, 1), (other, 2), (newest, 3)):
        job.signal("go", value)
    assert [job.result() for job in burst] == [1, 1, 2]
    assert [job.result() for job in (first, second, other, newest)] == [[0, 1], [0, 1], [2, 2], 23]
    with pytest.raises(JobFailed) as failed:
        ousted.result()
    assert failed.value.code == 410


def test_a_paused_job_keeps_its_signals_until_the_resume(either):
    job = either.start(cart, "ada")
    job.pause()
    job.signal("add", 1)
    job.signal("add", 2)
    with pytest.raises((TimeoutError, Stalled)):
        job.result(0.1) if isinstance(either, BlockingClient) else job.result()
    job.resume()
    assert job.result() == ["ada", 1, 2]
    with pytest.raises(hotmesh.Conflict):
        job.pause()


def test_tasks_are_taken_by_priority_and_keys_take_turns(rig):
    taken = []

    @activity.defn
    async def note(name: str) -> None:
        taken.append(name)

    @workflow.defn(priority=4)
    async def noting(name: str, options: dict) -> None:
        await workflow.execute_activity(note, name, **options)

    rig.serve(workflows=[noting])
    starts = [("last", {}, {"priority": 5}), *[("a", {"fairness_key": "a"}, {})] * 3,
              ("b", {}, {"fairness_key": "b", "fairness_weight": 2}),
              ("first", {"priority": 1}, {})]
    handles = [rig.client.start(noting, name, step, **start) for name, start, step in starts]
    for handle in handles:
        waits_for(handle, "'note'")
    rig.serve(activities=[note], max_concurrent_activities=1)
    assert [handle.result(PATIENCE) for handle in handles] == [None] * 6
    assert (taken[0], taken[-1]) == ("first", "last") and taken.index("b") <= 2, taken


# Stops and outages

PROGRAM = """
import asyncio, os, signal, time
from hotmesh import Client, Worker, activity

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it

@activity.defn
def slow(name: str) -> list:
    activity.progress(os.getpid())
    while not os.path.exists(name):
        time.sleep(0.005)
    return [os.getpid(), activity.checkpoint()]

async def main():
    await Worker(await Client.connect(), activities=[slow], lease=1, drain=0.5).run()

asyncio.run(main())
"""


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_the_tasks_of_a_worker_that_stops_are_finished_or_go_to_another(rig, how):
    def begin(name):
        handle = rig.client.start(relay, "slow", f"{rig.hub.name}-{name}")
        waits_for(handle, "progress")
        return handle

    rig.serve(workflows=[relay])
    first = rig.system.spawn(sys.executable, "-c", PROGRAM, env=rig.env, log="worker.log")
    short, long = begin("short"), begin("long")
    first.send_signal(how)
    rig.system.write(f"{rig.hub.name}-short", "")
    assert first.wait(PATIENCE) == (0 if how == signal.SIGTERM else -how)
    if how != signal.SIGKILL:
        assert short.result(PATIENCE) == [first.pid, None]
    second = rig.system.spawn(sys.executable, "-c", PROGRAM, env=rig.env, log="worker.log")
    rig.system.write(f"{rig.hub.name}-long", "")
    assert long.result(PATIENCE) == [second.pid, first.pid]
    second.terminate()
    assert second.wait(PATIENCE) == 0


def test_a_program_that_ends_its_loop_hands_its_tasks_back_at_no_cost(rig):
    attempts = []

    @activity.defn
    async def endless() -> None:
        attempts.append(activity.info().attempt)
        if len(attempts) == 1:
            await asyncio.Event().wait()

    async def main():
        serving = asyncio.create_task(Worker(Client(**rig.options), activities=[endless]).run())
        while not attempts and not serving.done():
            await asyncio.sleep(0.005)

    rig.serve(workflows=[relay])
    handle = rig.client.start(relay, "endless")
    asyncio.run(main())
    rig.serve(activities=[endless])
    assert handle.result(10) is None and attempts == [1, 1]  # sooner than the lease ends


def test_a_worker_and_a_wait_outlast_restarts_of_the_http_role(rig):
    @workflow.defn
    async def patient() -> int:
        return await workflow.execute_activity(echo, await workflow.condition("go"))

    rig.serve(workflows=[patient], activities=[echo])
    handle = rig.client.start(patient)
    with ThreadPoolExecutor() as pool:
        result = pool.submit(handle.result, PATIENCE)
        waits_for(handle, "go")
        os.kill(rig.system.pids("http")[0], signal.SIGKILL)
        handle.signal("go", 7)
        assert result.result() == 7
