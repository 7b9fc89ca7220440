"""The inbox and claims cost the same with a larger backlog. Cost is counted in rows read."""

import random

from escalation_backlog import BY_URGENCY, CALLS, PENDING, WAKES, fill
from database import Database, new_id, open_request

CONFIG = "postgres = {};"

READS = """
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
 WHERE relnamespace IN ('public'::regnamespace, 'hmsh_internal'::regnamespace)
"""


def reads(db, operation, params):
    """The index entries that a call reads, and the rows of its sequential scans."""
    db.sql("BEGIN")
    before = int(db.sql(READS))
    db.op(operation, **params)
    count = int(db.sql(READS)) - before
    db.sql("ROLLBACK")
    return count


def test_ten_times_the_rows_and_wakes_take_no_more_reading(shared, db):
    large = Database(shared).install()
    try:
        fill(db, 2000, 2000, 2000)
        fill(large, 20_000, 20_000, 20_000)
        counts = {name: (reads(db, *call), reads(large, *call)) for name, call in CALLS.items()}
    finally:
        large.drop()
    assert all(few > 0 for few, _ in counts.values())
    assert {name: pair for name, pair in counts.items() if pair[1] > 1.5 * pair[0]} == {}


def test_the_pages_of_several_roles_are_merged_in_order(db):
    dice, odd = random.Random(1), "it's %s {a,b} \\"
    rows = [db.op("create", role=dice.choice(["a", "b", odd]), priority=dice.randrange(3))
            for _ in range(40)]
    rows.sort(key=lambda row: row["priority"])
    expected = [row["id"] for row in rows if row["role"] != "b"]
    for roles in ["a", odd, "a"], ["a", odd, *map(str, range(40))]:
        pages = [db.op("list", status="pending", roles=roles, orderBy=BY_URGENCY, limit=7,
                       offset=offset) for offset in range(0, 42, 7)]
        assert [row["id"] for page in pages for row in page] == expected


def test_a_facet_gives_its_first_row_wherever_that_stands_in_the_queue(db):
    fill(db, 3000, 100, 0)
    for key, value, order, candidates in [("all", 1, 301, 100), ("tenth", 3, 303, 100),
                                          ("part", "late", 2701, 100), ("part", "rare", 601, 5),
                                          ("order", 2999, 2999, 1)]:
        claim = db.op("claimByMetadata", key=key, value=value, assignee=key + str(value))
        assert claim["entry"]["metadata"]["order"] == order
        assert claim["candidatesExist"] == candidates


def test_a_pick_follows_every_change_to_a_row(db):
    def picked(value, **more):
        claim = db.op("claimByMetadata", key="k", value=value, durationMinutes=0, **more)
        return claim.get("entry", {}).get("id")

    first, second = (db.create(role=role, metadata={"k": 1}) for role in ("a", None))
    assert picked(1.0) == first and picked("1") is None
    db.op("updateManyPriority", ids=[second], priority=1)
    assert picked(1) == second
    db.op("escalateToRole", id=first, targetRole="b")
    assert picked(1, roles=["b"]) == first and picked(1, roles=["a", ""]) is None
    db.op("update", id=second, metadata={"k": [1, "x", {"deep": [2]}]})
    assert picked(1) == first
    assert {picked(value) for value in ([1], ["x", 1], [], [{"deep": [2]}])} == {second}
    db.sql("""UPDATE hmsh_escalations SET metadata = '{"k": {"id": 7}}' WHERE role = 'b'""")
    assert picked({"id": 7}) == first and picked({"other": 7}) is None
    db.op("resolve", id=first)
    db.sql("DELETE FROM hmsh_escalations WHERE status = 'pending'")
    assert db.sql("SELECT count(*) FROM hmsh_internal.facets") == "0"


def test_a_pick_follows_every_change_to_a_claim_and_counts_only_what_matches(db):
    def claim(who, **scope):
        result = db.op("on_behalf", function="hmsh_claim_by_metadata", name=who, **scope,
                       params={"key": "k", "value": True})
        return result.get("entry", {}).get("id"), result["candidatesExist"]

    for other in [True], {"deep": True}, [None], "true":
        db.create(priority=0, metadata={"k": other})
    first = db.create(priority=1, appId="x", assignee="a", durationMinutes=9, metadata={"k": True})
    second = db.create(priority=2, appId="y", role="", metadata={"k": True})
    assert claim("b", apps=["x"]) == (None, 1) and claim("a") == (first, 2)
    assert claim("b", roles=[""]) == (second, 1) and claim("c") == (None, 2)
    db.op("release", id=second)
    assert claim("c") == (second, 2)
    db.op("claim", id=first, assignee="a", durationMinutes=0)
    assert claim("d") == (first, 2)
    db.sql("TRUNCATE hmsh_escalations")
    assert claim("d") == (None, 0)


def test_plans_that_were_made_on_empty_tables_read_few_rows_of_full_ones(db):
    def costs():
        rows = [new_id(), new_id()]
        db.apply(open_request(rows[0], {"signalKey": rows[0], "metadata": {"all": 1}}))
        opening = open_request(rows[1], {"signalKey": rows[1], "metadata": {"all": 1}})
        return [reads(db, *call) for call in (
            ("gateway_apply", {"store": "s", "namespace": "n", "requests": [opening]}),
            ("resolve", {"id": rows[0]}), ("claim", {"id": rows[0]}),
            ("gateway_sent", {"ids": [1, 2]}), CALLS["the gateway's next wakes"],
            CALLS["claim, a facet of all rows"])]

    costs()
    for statement in PENDING, WAKES:
        db.sql(statement.format(count=3000))
    assert max(costs()) < 1000


def test_the_types_are_those_of_the_rows_that_the_caller_sees(db):
    for kind, space, role in [("a", "n", None), ("a", "n", ""), ("b", "m", "r"), ("c", "n", "r"),
                              ("c", "m", None), (None, "n", "r")]:
        db.create(type=kind, namespace=space, role=role)
    assert db.op("listDistinctTypes") == ["a", "b", "c"]
    assert db.op("listDistinctTypes", namespace="n") == ["a", "c"]
    for role, types in ("r", ["b", "c"]), ("", ["a"]):
        assert db.op("on_behalf", function="hmsh_list_distinct_types", roles=[role],
                     params={}) == types
