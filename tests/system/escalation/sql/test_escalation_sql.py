"""The operations in plain SQL, where the conformance scenarios do not reach."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from database import SqlError, call_of, new_id, open_request
from harness import eventually

CONFIG = "postgres = {};"


def ids(rows):
    return [row["id"] for row in rows]


def snapshot(db):
    return db.sql("SELECT jsonb_agg(e ORDER BY id) FROM hmsh_escalations e")


def test_bad_input_names_its_cause_and_writes_nothing(db):
    row = db.create(accumulate={}, signalKey="k", role="r")
    other = db.create()
    before = snapshot(db)
    for operation, params, cause in [
        ("create", [], "must be a JSON object"),
        ("list", 7, "must be a JSON object"),
        ("get", {}, '"id" is required'),
        ("get", {"id": row.replace("-", "")}, "not a UUID"),
        ("getBySignalKey", {"signalKey": None}, '"signalKey" is required'),
        ("create", {"role": 7}, '"role" must be a JSON string'),
        ("create", {"priority": 1.5}, "whole number"),
        ("create", {"priority": 2**31}, "at most"),
        ("create", {"metadata": []}, '"metadata" must be a JSON object'),
        ("create", {"expiresAt": "tomorrow"}, '"expiresAt" must be a time'),
        ("create", {"expiresAt": "2026-02-30T00:00:00Z"}, '"expiresAt" must be a time'),
        ("create", {"durationMinutes": -1}, "durationMinutes"),
        ("create", {"batch": ["a", None]}, 'each item of "batch"'),
        ("create", {"batch": ["x" * 129]}, "1 to 128"),
        ("create", {"metadata": {"batch_keys": []}}, 'reserved key "batch_keys"'),
        ("migrate", {"id": new_id(), "signalKey": "k"}, 'signal key "k"'),
        ("update", {"id": other, "signalKey": "k"}, 'signal key "k"'),
        ("update", {"id": row, "priority": None}, '"priority"'),
        ("list", {"limit": -1}, '"limit"'),
        ("list", {"limit": 0, "taskId": 1}, '"taskId"'),
        ("list", {"offset": -1}, '"offset"'),
        ("list", {"roles": [], "available": "yes"}, '"available"'),
        ("list", {"roles": ["r"], "role": 1}, '"role"'),
        ("count", {"ids": ["x"]}, "not a UUID"),
        ("count", {"roles": [["r"]]}, 'each item of "roles"'),
        ("prune", {}, '"olderThan" is required'),
        ("prune", {"olderThan": "-1 day"}, "negative"),
        ("prune", {"olderThan": "999999 years"}, "interval"),
        ("appendMilestones", {"id": row, "milestones": [{"value": 1}]}, '"name" is required'),
        ("claim", {"id": row, "durationMinutes": 1e30}, "durationMinutes"),
        ("claimByMetadata", {"key": "k"}, '"value" is required'),
        ("claimMany", {"ids": [row]}, '"assignee" is required'),
        ("claimManyByQuery", {"query": {"metadata": {}, "status": "pending"}, "assignee": "a"},
         "at least one"),
        ("claimManyByQuery", {"query": {"type": 1}, "assignee": "a"}, '"type"'),
        ("escalateManyToRole", {"ids": []}, '"targetRole" is required'),
        ("resolve", {"id": new_id(), "resolverPayload": "yes"}, '"resolverPayload"'),
        ("resolve", {"id": row, "resolvedBy": {"email": "e"}}, '"resolvedBy"'),
        ("resolveAllOrNone", {"items": [{"id": row}, {"id": row.upper()}]}, "more than once"),
        ("resolveBatchItem", {"id": row, "signalKey": "k", "itemKey": "x"}, "exactly one"),
        ("accumulateItem", {"id": row, "itemKey": "x", "reciprocal": {}}, "exactly one"),
        ("accumulateItem", {"id": row, "itemKey": "x", "reciprocal": {"signalKey": "k"}}, "itself"),
    ]:
        with pytest.raises(SqlError, match=f"^HM400 .*{cause}"):
            db.sql(call_of(operation, params))
    assert snapshot(db) == before


def test_text_stays_text(db):
    nasty = "'); DROP TABLE hmsh_escalations; -- %s $1 \\ \"水"
    row = db.op("create", role=nasty, batch=[nasty, "0"], metadata={nasty: nasty})
    assert row["role"] == nasty
    assert ids(db.op("list", role=nasty, sortBy=nasty, sortOrder=nasty,
                     orderBy=[{"column": nasty, "direction": nasty}])) == [row["id"]]
    filled = db.op("resolveBatchItemByMetadata", key=nasty, value=nasty, itemKey=nasty)
    assert filled["entry"]["metadata"]["batch_pending"] == ["0"]


def test_results_do_not_depend_on_the_session(db):
    db.sql("SET timezone = 'Europe/Amsterdam'")
    db.sql("SET datestyle = 'German'")
    row = db.op("create", expiresAt="1900-01-02T03:04:05+01:00")
    assert row["expires_at"] == "1900-01-02T02:04:05+00:00"


def test_a_result_has_the_35_columns_and_no_working_fields(db):
    row = db.op("create", metadata={"k": None})
    assert len(row) == 35
    assert db.op("claim", id=row["id"])["entry"].keys() == row.keys()
    assert db.op("claimByMetadata", key="k", value=None)["entry"].keys() == row.keys()
    assert db.op("list")[0].keys() == {*row, "available"}
    assert db.op("resolve", id=row["id"], resolvedBy={"id": "u"})["entry"].keys() == row.keys()


def test_a_namespace_confines_a_reciprocal_and_is_not_the_wakes_app(db):
    inside = db.create(namespace="n", appId="shop", signalKey="k", accumulate={})
    outside = db.create(namespace="m", accumulate={}, metadata={"k": 1})
    assert db.op("accumulateItem", namespace="n", id=inside, itemKey="x",
                 reciprocal={"id": outside})["outcome"] == "reciprocal-not-found"
    assert db.op("resolve", namespace="n", id=outside)["reason"] == "not-found"
    assert db.op("resolveByMetadata", namespace="n", key="k", value=1)["reason"] == "not-found"
    db.op("resolve", namespace="n", id=inside)
    assert [(wake["namespace"], wake["app_id"]) for wake in db.take_wakes()] == [("n", "shop")]


def test_a_signal_key_means_the_newest_row(db):
    db.create(appId="a", signalKey="k")
    newest = db.create(appId="b", signalKey="k")
    assert db.op("getBySignalKey", signalKey="k")["id"] == newest


def test_a_cancelled_row_does_not_block_its_facet(db):
    db.op("cancel", id=db.create(priority=1, metadata={"k": 1}))
    row = db.create(metadata={"k": 1})
    assert db.op("resolveByMetadata", key="k", value=1)["entry"]["id"] == row
    assert db.op("resolveByMetadata", key="k", value=1)["reason"] == "already-cancelled"


def test_an_empty_list_matches_nothing_and_a_settled_row_is_not_available(db):
    db.op("migrate", id=new_id(), role="r", status="resolved", updatedAt="2020-01-01T00:00:00Z")
    assert db.op("list", roles=[]) == db.op("list", ids=[]) == []
    assert db.op("list", available=True) == db.op("list", available=False) == []
    assert [row["available"] for row in db.op("list", metadata={})] == [False]
    assert db.op("prune", olderThan="1 day", statuses=[]) == {"deleted": 0}
    assert db.op("prune", olderThan="1 day", limit=-5) == {"deleted": 1}


def test_a_migrated_claim_is_live_and_can_be_settled(db):
    row = db.op("migrate", id=new_id(), status="claimed", assignedTo="a",
                claimExpiresAt="2999-01-01T00:00:00Z")["id"]
    assert db.op("claim", id=row, assignee="b")["reason"] == "conflict"
    assert db.op("resolve", id=row, assertClaim="a")["ok"]


def test_neither_an_update_nor_a_patch_touches_a_batchs_state(db):
    row = db.create(batch=["x", "y"], envelope={"form": 1})
    db.op("resolveBatchItem", id=row, itemKey="x", metadata={"batch_keys": []})
    updated = db.op("update", id=row, metadata={"batch_count": 9}, envelope={"batch_items": {}})
    assert updated["metadata"] == {"batch_keys": ["x", "y"], "batch_pending": ["y"],
                                   "batch_count": 1}
    assert updated["envelope"]["batch_items"] == {"x": {}}
    assert db.op("update", id=row, envelope=None)["envelope"].keys() == {"batch_items",
                                                                         "batch_filled_at"}


def test_every_resolve_keeps_the_collection_and_no_payload_forges_it(db):
    forged = {"$accumulated": "forged", "$trigger": "count", "note": 1}
    rows = [db.create(accumulate={}, metadata={"n": n}) for n in range(4)]
    for row in rows:
        db.op("accumulateItem", id=row, itemKey="x")
    db.op("resolve", id=rows[0], resolverPayload=forged)
    db.op("resolveByMetadata", key="n", value=1, resolverPayload=forged)
    db.op("resolveMany", ids=[rows[2]], resolverPayload=forged)
    db.op("resolveAllOrNone", items=[{"id": rows[3], "resolverPayload": forged}])
    for row in rows:
        payload = db.op("get", id=row)["resolver_payload"]
        assert (payload["$trigger"], payload["note"]) == ("resolve", 1)
        assert [item["itemKey"] for item in payload["$accumulated"]] == ["x"]


# Concurrency


def test_a_claim_waits_for_a_row_that_is_being_written(db):
    row = db.create(metadata={"k": 1})
    by_id, by_facet = db.session(), db.session()
    db.sql("BEGIN")
    db.op("update", id=row, description="busy")
    by_id.start("claim", id=row, assignee="a")
    by_facet.start("claimByMetadata", key="k", value=1, assignee="a")
    db.await_blocked(2)
    db.sql("COMMIT")
    assert sorted(session.result()["isExtension"] for session in (by_id, by_facet)) == [False, True]


def test_a_claim_by_facet_passes_a_row_that_another_is_claiming(db):
    first, second = (db.create(priority=n, metadata={"k": 1}) for n in (1, 2))
    other, repeat = db.session(), db.session()
    db.sql("BEGIN")
    assert db.op("claimByMetadata", key="k", value=1, assignee="a")["entry"]["id"] == first
    repeat.start("claimByMetadata", key="k", value=1, assignee="a")
    db.await_blocked()
    assert other.op("claimByMetadata", key="k", value=1, assignee="b")["entry"]["id"] == second
    db.sql("COMMIT")
    assert repeat.result()["entry"]["id"] == first


def test_a_selector_whose_pick_is_taken_lets_go_of_it_and_moves_on(db):
    first, second = (db.create(priority=n, metadata={"k": 1}) for n in (1, 2))
    claimant, holder = db.session(), db.session()
    holder.sql("BEGIN")
    holder.op("update", id=second, description="busy")
    db.sql("BEGIN")
    db.op("claim", id=first, assignee="a")
    claimant.start("claimByMetadata", key="k", value=1, assignee="b")
    db.await_blocked()
    db.sql("COMMIT")
    holder_pid = holder.sql("SELECT pg_backend_pid()")
    eventually(lambda: db.backends(f"{holder_pid} = ANY (pg_blocking_pids(pid))"))
    assert holder.sql(f"SELECT id FROM hmsh_escalations WHERE id = '{first}' FOR UPDATE NOWAIT")
    holder.sql("COMMIT")
    assert claimant.result()["entry"]["id"] == second


def test_times_are_read_once_the_row_is_locked(db):
    row = db.create(accumulate={})
    late = db.session()
    db.sql("BEGIN")
    db.op("update", id=row, description="busy")
    late.start("accumulateItem", id=row, itemKey="a")
    db.await_blocked()
    db.op("accumulateItem", id=row, itemKey="b")
    db.sql("COMMIT")
    late.result()
    collection = db.op("resolve", id=row)["entry"]["resolver_payload"]["$accumulated"]
    assert [item["itemKey"] for item in collection] == ["b", "a"]


def test_prune_skips_a_locked_row(db):
    rows = [db.op("migrate", id=new_id(), status="expired", updatedAt="2020-01-01")["id"]
            for _ in range(2)]
    db.sql("BEGIN")
    db.op("update", id=rows[0], description="busy")
    assert db.session().op("prune", olderThan="1 day") == {"deleted": 1}


def test_operations_on_several_rows_never_deadlock(db):
    rows = [db.open(role="r", priority=n % 3, metadata={"k": 1}, accumulate={"unique": False})
            for n in range(8)]

    def work(seed, session):
        chance = random.Random(seed)
        for _ in range(40):
            some, who = chance.sample(rows, 5), f"u{chance.randrange(4)}"
            operation, params = chance.choice([
                ("claimMany", {"ids": some, "assignee": who}),
                ("claimManyByQuery", {"query": {"role": "r"}, "assignee": who}),
                ("claimByMetadata", {"key": "k", "value": 1, "assignee": who}),
                ("escalateManyToRole", {"ids": some, "targetRole": "r"}),
                ("updateManyPriority", {"ids": some, "priority": chance.randrange(3)}),
                ("resolveMany", {"ids": some}),
                ("resolveAllOrNone", {"items": [{"id": row} for row in [*some, new_id()]]}),
                ("accumulateItem", {"id": some[0], "itemKey": who, "reciprocal": {"id": some[1]}}),
                ("gateway_apply", {"store": who, "namespace": "n",
                                   "requests": [open_request(row, {}) for row in some]}),
            ])
            session.op(operation, **params)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6), [db.session() for _ in range(6)]))
    assert db.op("count", status="pending") == 8


def test_everyday_operations_read_few_of_many_settled_rows(db):
    row = db.create(role="r", signalKey="k", metadata={"order": 0})

    def reads():
        return int(db.sql("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables "
                          "WHERE relname = 'hmsh_escalations'"))

    def most_reads():
        counts = []
        db.sql("BEGIN")
        for operation, params in [
            ("claimByMetadata", {"namespace": "hmsh", "key": "order", "value": 0}),
            ("resolveByMetadata", {"key": "order", "value": -1}),
            ("list", {"role": "r", "available": True}),
            ("list", {"namespace": "hmsh", "status": "pending"}),
            ("list", {"role": "r"}),
            ("list", {"sortBy": "updated_at", "sortOrder": "desc"}),
            ("getBySignalKey", {"signalKey": "k"}),
            ("resolve", {"id": row}),
        ]:
            before = reads()
            db.op(operation, **params)
            counts.append(reads() - before)
        db.sql("ROLLBACK")
        return max(counts)

    for _ in range(6):  # as often as it takes Postgres to settle on a plan
        most_reads()
    db.sql("""INSERT INTO hmsh_escalations (namespace, app_id, status, role, signal_key, metadata,
                                            created_at, updated_at)
              SELECT 'hmsh', 'hmsh', 'resolved', 'r', n, jsonb_build_object('order', n), at, at
                FROM generate_series(1, 5000) n,
                     LATERAL (SELECT now() - n * interval '1s') t (at)""")
    db.sql("ANALYZE hmsh_escalations")
    assert most_reads() < 200
