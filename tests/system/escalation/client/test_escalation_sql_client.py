"""The C client with its events, the schema's migrations, and hotmeshctl's commands."""

import json
import socket

import pytest

from database import new_id
from harness import ROOT, ctl, eventually
from timing import frozen

CONFIG = "postgres = {};"
OURS = "application_name = 'hotmesh'"

# The table as HotMesh for Node makes it, in another order of columns and before it had task_id.
NODE_TABLE = """
CREATE TABLE public.hmsh_escalations (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(), namespace text NOT NULL, app_id text NOT NULL,
    signal_key text, topic text, workflow_id text, task_queue text, workflow_type text, type text,
    subtype text, entity text, description text, role text, status text NOT NULL DEFAULT 'pending',
    priority int NOT NULL DEFAULT 5, assigned_to text, assigned_until timestamptz,
    claimed_at timestamptz, claim_expires_at timestamptz, resolved_at timestamptz,
    escalation_payload jsonb, resolver_payload jsonb, envelope jsonb, metadata jsonb,
    origin_id text, parent_id text, initiated_by text, created_by text,
    milestones jsonb NOT NULL DEFAULT '[]', trace_id text, span_id text, expires_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(), updated_at timestamptz NOT NULL DEFAULT now());
CREATE UNIQUE INDEX idx_hmsh_esc_signal_key ON public.hmsh_escalations
    (namespace, app_id, signal_key) WHERE signal_key IS NOT NULL;
CREATE INDEX idx_hmsh_esc_metadata ON public.hmsh_escalations USING gin (metadata jsonb_path_ops)
"""


# Events


def test_an_event_describes_its_row(db):
    client = db.client()
    row = client.op("create", namespace="n", appId="a", workflowId="w", traceId="t")
    (event,) = client.events
    assert event == {"event_id": f"{row['id']}:created:{row['updated_at']}",
                     "type": f"system.escalation.{row['id']}.created", "ts": event["ts"],
                     "namespace": "n", "app_id": "a", "workflow_id": "w", "trace_id": "t",
                     "data": row}
    assert event["ts"][:19] >= row["updated_at"][:19]


def test_a_row_born_assigned_is_created_and_then_claimed(db):
    client = db.client()
    row = client.op("create", assignee="u")["id"]
    assert client.verbs() == [(row, "created"), (row, "claimed")]
    assert client.events[1]["assigned_at_creation"] is True
    client.op("claim", id=row, assignee="u")
    assert client.events[0]["assigned_at_creation"] is False


def test_each_change_has_one_event_for_each_row_and_nothing_else_has_any(db):
    client = db.client()
    a, b, c, d, e, f = (db.create(role="r", metadata={"n": n}) for n in range(6))
    batch, box = db.create(batch=["x", "y"]), db.create(accumulate={"max": 2})
    member = db.create(accumulate={})
    pair = {"id": box, "itemKey": "x", "reciprocal": {"id": member}}
    for operation, params, verb, rows in [
        ("claimByMetadata", {"key": "n", "value": 0, "assignee": "u"}, "claimed", [a]),
        ("claim", {"id": a, "assignee": "other"}, None, []),
        ("release", {"id": a}, "released", [a]),
        ("claimMany", {"ids": [a, b, new_id()], "assignee": "u"}, "claimed", [a, b]),
        ("claimManyByQuery", {"query": {"role": "r"}, "assignee": "v"}, "claimed", [c, d, e, f]),
        ("escalateToRole", {"id": a, "targetRole": "s"}, "reassigned", [a]),
        ("escalateManyToRole", {"ids": [b, c], "targetRole": "s"}, "reassigned", [b, c]),
        ("update", {"id": a, "role": "t"}, None, []),
        ("updateManyPriority", {"ids": [a], "priority": 1}, None, []),
        ("appendMilestones", {"id": a, "milestones": [{"name": "m", "value": 1}]}, None, []),
        ("migrate", {"id": new_id()}, None, []),
        ("resolveAllOrNone", {"items": [{"id": a}, {"id": new_id()}]}, None, []),
        ("resolveAllOrNone", {"items": [{"id": a}, {"id": b}]}, "resolved", [a, b]),
        ("resolveMany", {"ids": [a, c]}, "resolved", [c]),
        ("resolveMany", {"ids": [a]}, None, []),
        ("resolve", {"id": d}, "resolved", [d]),
        ("resolveByMetadata", {"key": "n", "value": 4}, "resolved", [e]),
        ("cancel", {"id": f}, "cancelled", [f]),
        ("resolveBatchItem", {"id": batch, "itemKey": "x"}, "batch-item", [batch]),
        ("resolveBatchItem", {"id": batch, "itemKey": "y"}, "resolved", [batch]),
        ("accumulateItem", pair, "accumulated", [box, member]),
        ("removeAccumulatedItem", pair, "removed", [box, member]),
        ("accumulateItem", {"id": box, "itemKey": "y"}, "accumulated", [box]),
        ("accumulateItem", {"id": box, "itemKey": "z"}, "resolved", [box]),
        ("prune", {"olderThan": "0 seconds"}, None, []),
    ]:
        assert "code" not in json.dumps(client.op(operation, **params))
        assert sorted(client.verbs()) == sorted((row, verb) for row in rows), operation
        assert all(event["data"] == db.op("get", id=event["data"]["id"]) for event in client.events)


def test_a_removals_actor_is_only_in_the_event(db):
    client, row = db.client(), db.create(accumulate={})
    client.op("accumulateItem", id=row, itemKey="x")
    assert "mallory" not in json.dumps(client.op("removeAccumulatedItem", id=row, itemKey="x",
                                                 actor="mallory"))
    assert client.events[0]["actor"] == "mallory"


def test_a_cancelled_batch_is_emitted_and_nothing_is_written(db):
    client, rows = db.client(), [db.op("create") for _ in range(2)]
    client.write(f"emitCancelledBatch {json.dumps(rows)}")
    assert client.result() is None
    assert client.verbs() == [(row["id"], "cancelled") for row in rows]
    assert [db.op("get", id=row["id"]) for row in rows] == rows
    assert client.op("emitCancelledBatch")["code"] == 400


# The connection


def test_the_client_stays_connected_from_first_use_until_shutdown(db):
    client = db.client()
    assert "did you mean \"claim\"" in client.op("clam")["message"]
    eventually(lambda: not db.backends(OURS), "there to be no connection")
    client.op("count")
    connection = db.backends(OURS)
    assert client.op("create", role="a\0b") == {
        "code": 400, "message": "an escalation cannot hold the character NUL"}
    client.write("create {")
    assert "not JSON" in client.result()["message"]
    assert client.op("count") == 0
    assert db.backends(OURS) == connection != []
    client.op("shutdown")
    eventually(lambda: not db.backends(OURS), "the connection to end")
    assert client.op("count") == 0


def test_a_connection_that_ended_while_idle_is_replaced_unnoticed(db):
    client = db.client()
    client.op("count")
    for pid in db.backends(OURS):
        db.sql(f"SELECT pg_terminate_backend({pid}, 30000)")
    assert client.op("create")["status"] == "pending"


def test_a_connection_that_goes_silent_is_given_up(db):
    eventually(lambda: not db.backends(OURS), "there to be no connection")
    client = db.client(timeout_ms=1500)

    def connected():
        """On a slow machine, that time may be too short for a server that is well."""
        return client.op("count") == 0 and len(pids := db.backends(OURS)) == 1 and pids
    with frozen(*eventually(connected)):
        answer = client.op("create", description="x" * 2_000_000)
    assert answer["code"] == 503 and "no answer in time" in answer["message"]
    eventually(lambda: client.op("count") == 0)


def test_no_message_shows_a_password():
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        mute, shut = silent.getsockname()[1], closed.getsockname()[1]
        for url, status in [
            (f"postgresql://u:sesame@127.0.0.1:{mute}/d?connect_timeout=1", 3),
            (f"postgresql://u:sesame@127.0.0.1:{shut}/d", 3),
            (f"host=127.0.0.1 port={shut} password=sesame", 3),
            (f"postgresql://u:sesame%zz@127.0.0.1:{shut}/d", 2),
            (f"postgresql://localhost:{shut}/sesame@127.0.0.1:{shut}/d", 2),
            (f"postgresql://u:open@sesame@127.0.0.1:{shut}/d?hostaddr=127.0.0.1", 2),
            (f"host=127.0.0.1 port={shut} password=open sesame", 2),
        ]:
            result = ctl("--postgres", url, "inbox")
            assert result.status == status, result.out
            assert "sesame" not in result.out + result.err


# Migrations


def test_a_table_of_hotmesh_for_node_is_adopted_with_its_rows(empty_db):
    db = empty_db
    db.sql(NODE_TABLE)
    row = db.sql("""INSERT INTO hmsh_escalations (namespace, app_id, signal_key, status,
                                                  assigned_to, claim_expires_at)
                    VALUES ('n', 'a', 'k', 'claimed', 'u', now() + '1h') RETURNING id""")
    db.install()
    assert db.op("claim", id=row, assignee="v")["reason"] == "conflict"
    assert len(db.op("resolve", id=row, assertClaim="u")["entry"]) == 35
    assert [wake["signal_key"] for wake in db.take_wakes()] == ["k"]
    created = db.op("create", role="r", taskId="t")
    assert db.op("get", id=created["id"]) == created
    assert db.sql("SELECT count(*) FROM pg_indexes WHERE indexname LIKE 'idx_hmsh_esc_%'") == "12"


def test_clients_that_start_together_migrate_once(empty_db):
    db = empty_db
    db.sql("SELECT pg_advisory_lock(hashtextextended('hmsh_internal.installed', 0))")
    clients = [db.client() for _ in range(6)]
    for client in clients:
        client.write("create {}")
    db.await_blocked(6)
    db.sql("SELECT pg_advisory_unlock_all()")
    assert [client.result()["status"] for client in clients] == ["pending"] * 6
    assert db.sql("SELECT count(*) FROM hmsh_internal.installed") == "1"


def test_a_gateway_is_not_taken_for_hung_during_a_long_migration(empty_db, new_system):
    db = empty_db
    db.sql("SELECT pg_advisory_lock(hashtextextended('hmsh_internal.installed', 0))")
    system = new_system(f'postgres = {{ url = "{db.url}"; }}; hang_timeout = "4s";')
    system.start(wait=False)
    eventually(lambda: db.backends("wait_event = 'advisory' AND now() > query_start + '6s'"))
    db.sql("SELECT pg_advisory_unlock_all()")
    system.wait_ready()
    assert system.ps("escalation-gateway")[0]["restarts"] == 0


def test_functions_are_replaced_only_when_they_differ(db):
    db.create()
    db.sql("CREATE OR REPLACE FUNCTION hmsh_count(p jsonb) RETURNS jsonb RETURN '7'::jsonb")
    assert db.ctl("escalation", "count").json == 7
    db.sql("UPDATE hmsh_internal.installed SET functions = 'of an earlier release'")
    assert db.ctl("escalation", "count").json == 1


def test_an_upgrade_gives_a_role_the_rights_on_new_tables_that_it_has_on_the_outbox(empty_db):
    db, role = empty_db, empty_db.name
    db.sql("BEGIN; CREATE SCHEMA hmsh_internal; SET LOCAL search_path = hmsh_internal")
    for migration in sorted(ROOT.glob("escalation/sql/migrations/00[12]_*.sql")):
        db.sql(migration.read_text())
    db.sql("CREATE TABLE installed AS SELECT 2 AS version, 'earlier' AS functions; "
           f"CREATE ROLE {role}; GRANT SELECT, INSERT ON wakes TO {role}; COMMIT")
    db.install()
    granted = db.sql("SELECT table_name, privilege_type FROM information_schema.table_privileges "
                     f"WHERE grantee = '{role}'")
    assert set(granted.split()) == {
        f"{table}|{right}" for right in ("SELECT", "INSERT")
        for table in ("wakes", "facets", "own_keys", "request_keys", "subscriptions")}


def test_a_newer_schema_is_refused_and_left_alone(db):
    db.sql("UPDATE hmsh_internal.installed SET version = 999")
    assert "schema version 999" in db.ctl("escalation", "create").error["message"]
    assert db.sql("SELECT version FROM hmsh_internal.installed") == "999"
    assert db.op("count") == 0


def test_a_migration_that_fails_leaves_nothing_behind(empty_db):
    empty_db.sql("CREATE TABLE hmsh_escalations (id uuid)")
    error = empty_db.ctl("inbox").error
    assert error["code"] == 500 and "cannot set up" in error["message"]
    assert empty_db.sql("SELECT to_regnamespace('hmsh_internal')") == ""


# hotmeshctl


def test_a_person_lists_claims_and_resolves(shared):
    def create(**params):
        return shared.ok("escalation", "create", params)["id"]

    later, urgent = create(role="clerk"), create(role="clerk", priority=1, description="a\x1b[2Jb")
    create(role="another")
    assert [row["id"] for row in shared.ok("inbox", "--role", "clerk")] == [urgent, later]
    assert shared.ok("inbox", "--namespace", "elsewhere") == []

    assert "ada" in shared.text("claim", urgent, "--as", "ada", "--for", "1h").out
    listing = shared.text("inbox", "--role", "clerk").out
    assert "ada" in listing and "\x1b" not in listing
    refused = shared.ctl("claim", urgent, "--as", "bob")
    assert (refused.status, refused.json) == (1, {"ok": False, "reason": "conflict"})
    refused = shared.text("resolve", urgent, {}, "--as", "bob")
    assert refused.status == 1 and "held by someone else" in refused.err

    assert shared.ctl("resolve", urgent, "[]").status == 2
    answer = {"n": 12345678901234567890123}
    assert shared.ok("resolve", urgent, answer)["entry"]["resolver_payload"] == answer
    assert shared.ctl("resolve", urgent, {}).status == 1
    assert shared.ok("escalation", "resolve", {"id": urgent})["reason"] == "already-resolved"
    assert [row["id"] for row in shared.ok("inbox", "--role", "clerk")] == [later]


def test_the_namespace_option_yields_to_the_parameter(db):
    for data, space in [(" { } ", "x"), ('{"role": "}"} ', "x"), ('{"namespace": null}', "x"),
                        ('{"namespace": "y"}', "y")]:
        assert db.ctl("--namespace", "x", "escalation", "create", data).json["namespace"] == space


def test_hotmeshctl_publishes_its_events(shared):
    redis = shared.redis()
    redis.call("PSUBSCRIBE", "system.escalation.*")
    row = shared.ok("escalation", "create", {"assignee": "u"})
    # Events are published in the background, so those of an earlier test may still come.
    own = (message for message in iter(redis.read, None) if row["id"] in message[2])
    for verb in ("created", "claimed"):
        _, _, channel, text = next(own)
        assert channel == json.loads(text)["type"] == f"system.escalation.{row['id']}.{verb}"
        assert json.loads(text)["data"] == row


def test_a_redis_that_is_down_or_mute_holds_up_no_operation(db):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"redis://127.0.0.1:{mute.getsockname()[1]}"
        assert db.ctl("--redis", url, "escalation", "create").status == 0
        with mute.accept()[0] as publisher:
            assert publisher.recv(65536)
            publisher.setblocking(False)
            with pytest.raises(BlockingIOError):  # it is still waiting, and hotmeshctl is not
                publisher.recv(1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"redis://127.0.0.1:{closed.getsockname()[1]}"
        assert db.ctl("--redis", url, "escalation", "create").status == 0
    assert db.op("count") == 2


def test_without_postgres_the_commands_say_why(new_system):
    result = new_system().ctl("inbox")
    assert result.status == 3 and "postgres.enabled = false" in result.error["message"]
