"""Reports the median and range of each figure, and compares the medians with the targets."""

import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

import release
from competitors import PEERS
from harness import Json
from measure import Figures


class Trial(NamedTuple):
    workload: str
    fsync: str
    contender: str


Runs = dict[Trial, list[Figures]]


def rows(runs: Runs) -> list[Json]:
    """What --json prints, a line for each."""
    def row(trial: Trial, each: list[Figures]) -> Json:
        columns = {name: [round(run[name], 3) for run in each] for name in each[0]}
        return {**trial._asdict(), "runs": len(each),
                **{name: statistics.median(values) for name, values in columns.items()},
                "spread": {name: [min(values), max(values)] for name, values in columns.items()}}

    return [row(trial, each) for trial, each in runs.items() if each]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2f}"


def table(results: list[Json]) -> Iterator[str]:
    for row in results:
        yield f"{row['workload']}, {row['fsync']}: {row['contender']}"
        for name, (low, high) in row["spread"].items():
            spread = f"    {_number(low)} to {_number(high)} in {row['runs']} runs"
            yield f"  {name:24}{_number(row[name]):>12}{spread if row['runs'] > 1 else ''}"


class Medians:
    """The medians for one fsync setting. A figure that was not measured raises a LookupError."""

    def __init__(self, results: list[Json], fsync: str) -> None:
        self.results, self.fsync = results, fsync

    def of(self, workload: str, figure: str, contender: str = "hotmesh") -> float:
        return float([row[figure] for row in self.results
                      if (row["workload"], row["fsync"], row["contender"])
                      == (workload, self.fsync, contender)][0])

    def peers(self, workload: str, figure: str) -> list[float]:
        """Returns the figures of the peers that are at least as durable, lowest first."""
        return sorted(row[figure] for row in self.results
                      if row["workload"] == workload and row["fsync"] in (self.fsync, "always")
                      and row["contender"] in PEERS)

    def against(self, contender: str, workload: str, figure: str) -> float:
        return self.of(workload, figure) / self.of(workload, figure, contender)


class Target(NamedTuple):
    what: str
    bound: str  # "at least" or "at most"
    limit: float
    value: Callable[[Medians], float]


RATE = "jobs_per_s"


def package_targets(package: str, times: float) -> list[Target]:
    return [Target(f"{package}'s chain3, times Restate", "at least", times,
                   lambda m: m.of("chain3", RATE, package) / m.of("chain3", RATE, "restate")),
            Target(f"{package}'s 2,000 steps, times 200", "at most", 15,
                   lambda m: m.of("long", "ratio", package))]


TARGETS = [
    Target("chain3, times the fastest peer", "at least", 8,
           lambda m: m.of("chain3", RATE) / m.peers("chain3", RATE)[-1]),
    Target("the same on default settings", "at least", 5.5,
           lambda m: m.of("chain3", RATE, "defaults") / m.peers("chain3", RATE)[-1]),
    Target("chain3, times upstream", "at least", 30,
           lambda m: m.against("upstream", "chain3", RATE)),
    Target("batch, times the fastest peer", "at least", 4,
           lambda m: m.of("batch", RATE) / m.peers("chain3", RATE)[-1]),
    Target("Redis's CPU, times the floor's", "at most", 1.3,
           lambda m: m.against("floor", "chain3", "redis_us_per_job")),
    Target("the same, a cluster to a server", "at most", 1.4, lambda m: m.of("cluster", "ratio")),
    Target("a C function, times chain3", "at least", 0.75,
           lambda m: m.of("function3", RATE) / m.of("chain3", RATE)),
    *package_targets("node", 3),
    *package_targets("python", 1.5),
    Target("escalations, times 0.1.0", "at least", 5,
           lambda m: m.against(release.NAME, "escalations", "both_per_s")),
    Target("claims, times 0.1.0", "at least", 10,
           lambda m: m.against(release.NAME, "claims", "claims_per_s")),
    Target("p50, times the best peer's", "at most", 1,
           lambda m: m.of("latency", "p50_ms") / m.peers("latency", "p50_ms")[0]),
    Target("p99, times the best peer's", "at most", 1,
           lambda m: m.of("latency", "p99_ms") / m.peers("latency", "p99_ms")[0]),
    Target("p50, times BullMQ's", "at most", 0.5,
           lambda m: m.against("bullmq", "latency", "p50_ms")),
    Target("fanout10, times upstream", "at least", 30,
           lambda m: m.against("upstream", "fanout10", RATE)),
    Target("bytes of a parked job", "at most", 1000,
           lambda m: m.of("parked", "redis_bytes_per_job")),
    Target("rate beside a crowd", "at least", 0.85, lambda m: m.of("crowd", "ratio")),
    Target("largest process there, MB", "at most", 64,
           lambda m: m.of("crowd", "largest_process_mb")),
    Target("rate of a backlog", "at least", 0.85, lambda m: m.of("backlog", "ratio")),
    Target("largest process there, MB", "at most", 64,
           lambda m: m.of("backlog", "largest_process_mb")),
    Target("PSS at rest, MB", "at most", 20, lambda m: m.of("idle", "our_pss_mb")),
    Target("% of a core at rest", "at most", 1, lambda m: m.of("idle", "our_percent")),
    Target("rate with 1,024 fairness keys", "at least", 0.7, lambda m: m.of("keys", "ratio")),
    Target("tasks ahead, of 100,000", "at most", 32, lambda m: m.of("overtake", "most_ahead")),
    Target("% off the weights' shares", "at most", 5,
           lambda m: m.of("overtake", "share_error_percent")),
    Target("1 MB, times 100 KB", "at most", 12, lambda m: m.of("payload", "ratio")),
]


def verdicts(results: list[Json]) -> Iterator[str]:
    """Says whether each target is met, if its figures were measured."""
    for target in TARGETS:
        for fsync in ("everysec", "always"):
            try:
                value = target.value(Medians(results, fsync))
            except LookupError:
                continue
            met = value >= target.limit if target.bound == "at least" else value <= target.limit
            yield (f"{'met' if met else 'MISSED':8}{fsync:10}{target.what:32}{_number(value):>8}"
                   f"    {target.bound} {target.limit:g}")
