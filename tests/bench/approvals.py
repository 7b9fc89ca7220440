"""Workloads that measure how many escalations are raised, claimed and resolved in a second."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from database import Database, Session, call_of
from escalation_jobs import psql_command, resolve_statement, sql
from harness import System, eventually
from history_rig import WITH_HISTORY, psql
from measure import Figures, Settings, running

JOBS, RESOLVERS = 4000, 4
ROWS, CLAIMANTS = 1000, 16

QUEUE = """
INSERT INTO hmsh_escalations (namespace, app_id, role, metadata)
SELECT 'hmsh', 'shop', 'clerk', jsonb_build_object('queue', '{name}', 'order', n)
  FROM generate_series(1, {count}) n
"""


def _raise_and_resolve(system: System, count: int) -> tuple[float, float]:
    """Returns the seconds until all rows exist, and then until all jobs have ended."""
    pending = "FROM hmsh_escalations WHERE status = 'pending'"
    ends = system.redis()
    ends.call("PSUBSCRIBE", "hmsh:wake:q:wake.done.*")
    with closing(psql(system)) as session:
        began = time.monotonic()
        assert system.ctl("start", "wake.run", "--batch", "-", stdin="{}\n" * count).status == 0
        eventually(lambda: session.sql(f"SELECT count(*) {pending}") == str(count))
        raising = time.monotonic() - began

    rows = sql(system, f"SELECT id {pending}")
    scripts = [system.write(f"resolve{n}.sql", "".join(
        resolve_statement(row, {"row": row}) for row in rows[n::RESOLVERS]))
        for n in range(RESOLVERS)]
    began = time.monotonic()
    for script in scripts:
        system.spawn(*psql_command(system), "-f", script, stdout=subprocess.DEVNULL)
    ended = [ends.read() for _ in rows]
    resolving = time.monotonic() - began

    answers = [json.loads(end[3])["job"]["data"]["row"] for end in ended]
    assert sorted(answers) == sorted(rows), "a job did not get the answer of its own row"
    ends.close()
    return raising, resolving


def escalations(args: Settings) -> Figures:
    """4,000 jobs each raise an escalation, and four connections resolve them one by one"""
    with running(replace(args, history=True), "wake") as system:
        _raise_and_resolve(system, JOBS // 20)
        raising, resolving = _raise_and_resolve(system, JOBS)
    return {"raised_per_s": JOBS / raising, "resolved_per_s": JOBS / resolving,
            "both_per_s": JOBS / (raising + resolving)}


def _claim_all(sessions: list[Session], queue: str, count: int) -> list[str]:
    """A claimant is given its own row again, so each claim is made under a new name."""
    def claim(first: int) -> list[str]:
        return sessions[first].sql(";\n".join(
            call_of("claimByMetadata", {"key": "queue", "value": queue, "assignee": f"{queue}{n}",
                                        "durationMinutes": 60}) + " #>> '{entry, id}'"
            for n in range(first, count, CLAIMANTS))).split()

    with ThreadPoolExecutor(CLAIMANTS) as pool:
        return [row for rows in pool.map(claim, range(CLAIMANTS)) for row in rows]


def claims(_: Settings) -> Figures:
    """16 connections claim the 1,000 rows of one facet"""
    with closing(System(WITH_HISTORY)) as system:
        db = Database(system.start()).install()
        for name, count in ("warm", CLAIMANTS * 6), ("timed", ROWS):
            db.sql(QUEUE.format(name=name, count=count))
        db.sql("VACUUM ANALYZE")
        sessions = [db.session() for _ in range(CLAIMANTS)]
        _claim_all(sessions, "warm", CLAIMANTS * 6)
        began = time.monotonic()
        claimed = _claim_all(sessions, "timed", ROWS)
        seconds = time.monotonic() - began
    assert len(set(claimed)) == len(claimed) == ROWS, f"{len(set(claimed))} rows were claimed"
    return {"claims_per_s": ROWS / seconds}
