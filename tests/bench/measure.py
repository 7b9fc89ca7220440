"""What the workloads share: their settings, a system to run on, and what processes cost."""

import json
import os
import re
import resource
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import Redis, System, descendants, program
from history_rig import WITH_HISTORY

HERE = Path(__file__).resolve().parent
IN_FLIGHT = 256
PAD = "x" * 200

Figures = dict[str, float]


@dataclass(frozen=True)
class Settings:
    fsync: str
    seconds: int
    warmup: int  # a peer's JIT compiler needs the warm-up
    engines: int | None
    crowd: int
    history: bool = False  # whether Postgres runs, as it does by default


def cpu_seconds(pids: Iterable[int]) -> float:
    """Returns the CPU time of the processes' live threads, to the nanosecond."""
    threads = (stat for pid in pids for stat in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(stat.read_text().split()[0]) for stat in threads) / 1e9


def family_cpu_seconds(pid: int) -> float:
    """Returns CPU time to the clock tick, including threads and descendants that have ended."""
    ticks = 0
    for member in [pid, *descendants(pid)]:
        with suppress(OSError):
            fields = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _megabytes(pid: int, file: str, field: str) -> float:
    found = re.search(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)
    return int(found[1]) / 1024 if found else 0


def peak_mb(pid: int) -> float:
    return _megabytes(pid, "status", "VmHWM")


def pss_mb(pids: Iterable[int]) -> float:
    return sum(_megabytes(pid, "smaps_rollup", "Pss") for pid in pids)


def dataset_bytes(redis: Redis) -> int:
    """Returns Redis's memory, without its buffers."""
    info = dict(re.findall(r"(\w+):(\d+)\r", redis.call("INFO", "memory")))
    return int(info["used_memory"]) - int(info["mem_clients_normal"]) - int(info["mem_aof_buffer"])


def ended_in_redis(system: System) -> int:
    """Counts the chain3 jobs that have ended, and have not yet moved to Postgres."""
    redis = system.redis()
    return sum(redis.call("ZCARD", key) for key in redis.call("KEYS", "*:jobs:chain3:done:*"))


def our_pids(system: System) -> list[int]:
    """The supervisor and its roles, without the servers."""
    return [system.supervisor.pid,
            *(row["pid"] for row in system.ps() if row["role"] not in ("redis", "postgres"))]


def apps_setting(*apps: str) -> str:
    return f"apps = {json.dumps([str(HERE / f'{app}.yaml') for app in apps])};\n"


@contextmanager
def running(args: Settings, *apps: str, more: str = "") -> Iterator[System]:
    config = apps_setting(*apps) + more + f'redis = {{ fsync = "{args.fsync}"; }};\n'
    if args.history:
        config += WITH_HISTORY
    if args.engines:
        config += f"engine = {{ processes = {args.engines}; }};\n"
    with closing(System(config)) as system:
        yield system.start()


def start_worker(system: System, app: str, *topics: str) -> int:
    return system.spawn(program("tests/bench/worker"), system.conf, app, *topics).pid


def drive(system: System, app: str, added: int, seconds: int, in_flight: int, rate: int = 0,
          pad: int = len(PAD), fan: int = 0) -> Figures:
    """Runs driver.c, which says what the arguments mean."""
    words = [program("tests/bench/driver"), system.conf, app, added, seconds, in_flight, rate, pad,
             fan]
    done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout))


def write_inputs(system: System, count: int) -> Path:
    """A file for --batch, with n from 0."""
    path = system.folder / "inputs.jsonl"
    with path.open("w") as file:
        file.writelines(f'{{"n":{n},"pad":"{PAD}"}}\n' for n in range(count))
    return path
