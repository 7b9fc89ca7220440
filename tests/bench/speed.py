"""Workloads that measure throughput and latency."""

import json
import statistics
import sys
import time
from contextlib import closing

from harness import System, program
from history_rig import history
from measure import (HERE, IN_FLIGHT, PAD, Figures, Settings, apps_setting, children_cpu_seconds,
                     cpu_seconds, drive, ended_in_redis, family_cpu_seconds, our_pids, running,
                     start_worker, write_inputs)
from workflow_rig import wait_registered


def _throughput(system: System, app: str, workers: list[int], seconds: int, added: int = 3,
                fan: int = 0) -> Figures:
    groups = {"redis": system.pids("redis"), "engines": system.pids("engine"), "workers": workers}
    groups["others"] = [pid for pid in our_pids(system) if pid not in groups["engines"]]
    postgres = system.pids("postgres")
    drive(system, app, added, 2 if postgres else 1, IN_FLIGHT, fan=fan)

    def spent() -> Figures:
        return {"client": children_cpu_seconds(),
                **{name: cpu_seconds(pids) for name, pids in groups.items()},
                **{"postgres": family_cpu_seconds(pid) for pid in postgres}}

    before = spent()
    run = drive(system, app, added, seconds, IN_FLIGHT, fan=fan)
    each = {name: (cpu - before[name]) / run["jobs"] * 1e6 for name, cpu in spent().items()}
    return {"jobs_per_s": run["jobs"] / run["seconds"], "cpu_us_per_job": sum(each.values()),
            **{f"{name}_us_per_job": us for name, us in each.items()}}


def chain3(args: Settings) -> Figures:
    """three worker steps in a row, 256 jobs in flight: jobs a second, and CPU time for each"""
    # Jobs leave Redis after 1 s instead of 30 s, so that a short run pays for that too.
    with running(args, "chain3", more=history(after="1s") if args.history else "") as system:
        figures = _throughput(system, "chain3", [start_worker(system, "chain3")], args.seconds)
        assert not args.history or ended_in_redis(system) < 3 * figures["jobs_per_s"], \
            "history did not keep up"
    return figures


def function3(args: Settings) -> Figures:
    """the same for a C function of three activities, in one worker with them"""
    with running(args) as system:
        worker = start_worker(system, "function3", "function3.run", "bench.step")
        wait_registered(system.app("function3"), "function3.run")
        return _throughput(system, "function3", [worker], args.seconds)


def fanout10(args: Settings) -> Figures:
    """the same for ten worker steps side by side"""
    with running(args, "fanout10") as system:
        return _throughput(system, "fanout10", [start_worker(system, "fanout10")], args.seconds,
                           added=1, fan=10)


def batch(args: Settings) -> Figures:
    """chain3 through `hotmeshctl run --batch` and a `lines` worker in Python"""
    command = json.dumps([sys.executable, str(HERE / "step.py")])
    worker = (f'workers = ( {{ app = "chain3"; topic = "bench.step"; command = {command}; '
              f'protocol = "lines"; concurrency = {IN_FLIGHT}; }} );\n')
    with running(args, "chain3", more=worker) as system:
        def rate(count: int) -> float:
            inputs, results = write_inputs(system, count), system.folder / "results.jsonl"
            with results.open("wb") as out:
                began = time.monotonic()
                status = system.spawn(program("hotmeshctl"), *system.prefix, "--json", "run",
                                      "chain3.run", "--batch", inputs, stdout=out).wait()
                seconds = time.monotonic() - began
            with results.open() as lines:
                right = {job["line"] for job in map(json.loads, lines)
                         if job.get("data") == {"n": job["line"] - 1 + 3, "pad": PAD}}
            assert status == 0 and len(right) == count, f"{len(right)} of {count} results are right"
            return count / seconds

        return {"jobs_per_s": rate(int(rate(4000) * args.seconds))}


def latency(args: Settings) -> Figures:
    """chain3 with one job in flight: from submitting it to holding its result"""
    with running(args, "chain3") as system:
        start_worker(system, "chain3")
        drive(system, "chain3", 3, 1, 1)
        run = drive(system, "chain3", 3, args.seconds, 1)
    return {name: run[name] for name in ("p50_ms", "p99_ms")}


def payload(args: Settings) -> Figures:
    """one chain3 job at a time with 1 MB of data, against one with 100 KB"""
    with running(args, "chain3") as system:
        start_worker(system, "chain3")
        small, large = (drive(system, "chain3", 3, max(args.seconds // 2, 1), 1, pad=pad)["p50_ms"]
                        for pad in (100_000, 1_000_000))
    return {"100_kb_ms": small, "1_mb_ms": large, "ratio": large / small}


def startup(args: Settings) -> Figures:
    """from the supervisor's start to the first finished chain3 job, on a Redis that is up"""
    times = []
    for _ in range(5):
        with closing(System(apps_setting("chain3"), ["--appendfsync", args.fsync])) as system:
            began = time.monotonic()
            system.start(wait=False)
            start_worker(system, "chain3")
            while (result := system.ctl("run", "chain3.run", {"n": 0, "pad": ""})).status:
                assert time.monotonic() < began + 30, result.out
            times.append((time.monotonic() - began) * 1000)
            assert result.json["data"] == {"n": 3, "pad": ""}, result.out
    return {"first_job_ms": statistics.median(times), "max_ms": max(times)}


def cycle(args: Settings) -> Figures:
    """the cost of a round of a 10,000-round cycle, against that of a 1,000-round one"""
    with running(args, "cycle") as system:
        start_worker(system, "cycle")

        def round_us(rounds: int, jobs: int) -> float:
            began = time.monotonic()
            for _ in range(jobs):
                assert system.ok("run", "cycle.run", {"rounds": rounds})["data"] == {"n": rounds}
            return (time.monotonic() - began) / (rounds * jobs) * 1e6

        pairs = [(round_us(1000, 10), round_us(10000, 1)) for _ in range(5)]
    short, long = (statistics.median(column) for column in zip(*pairs))
    return {"round_of_1000_us": short, "round_of_10000_us": long, "ratio": long / short}
