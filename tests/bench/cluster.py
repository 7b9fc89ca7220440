"""The workload that compares Redis's CPU time for a job on three masters with that on one server.

The load is four copies of chain3, with a topic for each step: twelve topics, which fall on the
nodes as their names hash.
"""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from harness import System
from measure import HERE, IN_FLIGHT, Figures, Settings, cpu_seconds, drive, start_worker
from topologies import Cluster

APPS = [f"chain3-{letter}" for letter in "abcd"]
TOPICS = [f"bench.step{step}" for step in (1, 2, 3)]


def _manifest(app: str) -> str:
    topics = itertools.cycle(TOPICS)
    text = (HERE / "chain3.yaml").read_text().replace("chain3", app)
    return re.sub(r"(?<=topic: )bench\.step", lambda _: next(topics), text)


def _load(system: System, seconds: int) -> tuple[float, float]:
    """Jobs, and jobs a second."""
    with ThreadPoolExecutor(len(APPS)) as pool:
        runs = list(pool.map(lambda app: drive(system, app, 3, seconds, IN_FLIGHT), APPS))
    return sum(run["jobs"] for run in runs), sum(run["jobs"] / run["seconds"] for run in runs)


def _measure(clustered: bool, args: Settings) -> tuple[float, list[float]]:
    """Jobs a second, and each node's CPU time for a job in microseconds."""
    options = ["--appendfsync", args.fsync, "--latency-tracking", "no"]
    servers = partial(Cluster, options=options) if clustered else options
    with closing(System("engine = { processes = 2; };", servers)) as system:
        system.start()
        for app in APPS:
            system.deploy(_manifest(app))
            start_worker(system, app, *TOPICS)
        nodes = system.server.nodes if clustered else [system.server]
        _load(system, 1)
        before = [cpu_seconds([node.process.pid]) for node in nodes]
        jobs, rate = _load(system, args.seconds)
        return rate, [(cpu_seconds([node.process.pid]) - earlier) / jobs * 1e6
                      for node, earlier in zip(nodes, before)]


def cluster(args: Settings) -> Figures:
    """Redis's CPU time for a job on three masters, against that on one server"""
    one_rate, [one_us] = _measure(False, args)
    rate, nodes_us = _measure(True, args)
    return {"one_jobs_per_s": one_rate, "one_redis_us_per_job": one_us, "jobs_per_s": rate,
            "redis_us_per_job": sum(nodes_us), "ratio": sum(nodes_us) / one_us,
            "busiest_node_percent": max(nodes_us) / sum(nodes_us) * 100}
