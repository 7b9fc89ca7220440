"""A release's public interface, and the unfinished jobs that later releases must be able to finish.

tests/releases/record records both. test_releases.py checks the current programs against them.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from database import Database
from harness import BIN, ROOT, App, Json, System, eventually, run
from http_worker import HttpWorker
from node_package import PACKAGE, build_package, connection_of, node
from web import Api, listening

RELEASES = ROOT / "tests/releases"
PYTHON_PACKAGE = ROOT / "worker/python"
PROGRAMS = ["hotmesh-supervisor", "hotmesh-worker", "hotmeshctl"]
N = {"n": 7}

# The interface


def commands() -> list[str]:
    usage = run("hotmeshctl", "--help").out
    return re.findall(r"^  ([a-z][a-z-]*(?: [a-z][a-z-]*)?) ", usage, re.M)


def options_of(*words: str) -> set[str]:
    return set(re.findall(r"^ +(?:-., )?(--[a-z-]+)", run(*words, "--help").out, re.M))


def flags() -> set[str]:
    callers = [*PROGRAMS, *(f"hotmeshctl {command}" for command in commands())]
    return {*callers, *(f"{caller} {option}" for caller in callers
                        for option in options_of(*caller.split()))}


def symbols() -> set[str]:
    return set(subprocess.check_output(["nm", "-D", "--defined-only", "--format=just-symbols",
                                        BIN / ".libs/libhotmesh.so"], text=True).split())


def settings() -> set[str]:
    tables = "".join(path.read_text() for path in ROOT.glob("common/config/*.c"))
    return set(re.findall(r'^    \{ "([a-z_]+)", ', tables, re.M))


def node_names() -> set[str]:
    return set(node("-e", """
        const main = require('hotmesh'), { workflow, activity } = main;
        const parts = { main, workflow, activity, testing: require('hotmesh/testing') };
        for (const [part, members] of Object.entries(parts))
          for (const name in members) console.log(`${part}.${name}`);""").stdout.split())


def python_names() -> set[str]:
    return set(subprocess.check_output([sys.executable, "-Bc", """if True:
        import hotmesh.testing
        for part in hotmesh, hotmesh.workflow, hotmesh.activity, hotmesh.testing:
            print(*(f"{part.__name__}.{name}" for name in part.__all__))"""],
                                       cwd=PYTHON_PACKAGE, text=True).split())


# The names that can be listed with no running system, by their file in a record.
NAMES = {"symbols": symbols, "flags": flags, "settings": settings, "node": node_names,
         "python": python_names}


def routes(system: System) -> set[str]:
    found = set()
    for path, methods in Api.of(system).get("/openapi.json")["paths"].items():
        for method, route in methods.items():
            name = f"{method.upper()} {path}"
            found |= {name, *(f"{name}?{each['name']}" for each in route.get("parameters", [])
                              if each.get("in") == "query")}
    return found


# The parked jobs


def configuration(db: Database, topics: list[str]) -> str:
    function = f'''app = "kept"; command = [ "python3", "-B", "{RELEASES}/function.py" ];
                   env = {{ PYTHONPATH = "{ROOT}/tests/harness"; }};'''
    return f'''
        postgres = {{ url = "{db.url}"; }};
        {listening()}
        stats_retention = "36500d";
        history = {{ after = "0"; retention = "36500d"; }};
        engine = {{ processes = 1; }};
        reclaim_delay = "{"1s" if "taken" in topics else "1h"}";
        workers = ( {{ app = "kept"; topics = {json.dumps(topics)}; command = [ "cat" ]; }} );
        workflows = ( {{ name = "function"; {function} }},
                      {{ name = "built"; build = "first"; {function} }} );
    '''


@dataclass
class Job:
    hub: App
    db: Database
    id: str

    def waits_for(self, pattern: str) -> None:
        eventually(lambda: re.search(pattern, self.hub.text("describe", self.id).out),
                   f"{self.id} to show {pattern}")

    def row(self) -> Json:
        return eventually(lambda: list(self.db.op("list", workflowId=self.id)), "its row")[0]

    def operate(self, operation: str, **parameters: Json) -> None:
        assert self.db.op(operation, id=self.row()["id"], **parameters)["ok"]


def nothing(job: Job) -> None:
    """The default action, for a job that needs only workers and time."""


@dataclass
class Wait:
    """One kind of waiting job. `park` advances the job until `describe` shows `shown`."""

    topic: str
    shown: str
    park: Callable[[Job], object] = nothing
    finish: Callable[[Job], object] = nothing
    data: dict[str, Json] = field(default_factory=dict)
    error: int | None = None
    options: tuple[Json, ...] = ()  # of its start


def signal(job: Job) -> None:
    job.hub.ok("signal", "go", {"id": job.id, "$expire": "36500d", **N})


def resolve(job: Job) -> None:
    job.operate("resolve", resolverPayload=N)


def task(topic: str, shown: str, park: Callable[[Job], object] = nothing,
         finish: Callable[[Job], object] = nothing, options: tuple[Json, ...] = ()) -> Wait:
    return Wait("task", shown, park, finish, {"topic": topic}, options=options)


def lease(job: Job) -> None:
    """Takes the job's task over HTTP, and reports progress."""
    worker = HttpWorker(Api.of(job.hub.system), "kept", {"topics": ["leased"], "lease": 10})
    worker.reply(worker.take(), progress=1)


def expect_handler(job: Job) -> None:
    notice = {"escalation": {"workflow_id": job.id}}
    eventually(lambda: list(job.hub.ok("jobs", "--topic", "handler", "--input", notice)["jobs"]),
               "the job of the notice's handler")


def in_package(language: str, name: str, *command: object) -> Wait:
    """A function whose worker is `command`. It waits for a signal named like its language."""
    def serve(job: Job) -> None:
        build_package()
        job.hub.system.spawn(*command, env={**connection_of(job.hub.system),
                                            "PYTHONPATH": str(PYTHON_PACKAGE)})

    def finish(job: Job) -> None:
        serve(job)
        job.hub.ok("notify", language, {})

    return Wait(name, rf"\b{language}\b.*\n\Z", serve, finish, options=("--workflow",))


WAITS = {
    "done": task("served", "done"),
    "failed": task("failing", "failed", lambda job: job.hub.worker("failing").take().fail(400),
                   lambda job: job.hub.ok("retry", job.id)),
    "queued": task("idle", "no worker on idle"),
    "taken": task("taken", "taken", lambda job: job.hub.worker("taken").take()),
    "signal": Wait("signal", "signal", finish=signal),
    "child": Wait("child", "child_wait"),
    "join": Wait("join", "join with"),
    "each": Wait("each", "items", lambda job: job.hub.worker("items").take().reply(N)),
    "concurrency-holder": Wait("concurrency", "no worker on idle"),
    "concurrency": Wait("concurrency", "concurrency limit"),
    "compensation": Wait("compensation", "compensating|cancelling",
                         lambda job: job.hub.worker("undoable").take().reply(), error=410),
    "escalation": Wait("escalation", "role clerk", finish=resolve),
    "claimed": Wait("escalation", "role clerk", lambda job: job.operate("claim", assignee="clerk"),
                    resolve),
    "batch": Wait("batch", "role clerk",
                  lambda job: job.operate("resolveBatchItem", itemKey="first", payload=N),
                  lambda job: job.operate("resolveBatchItem", itemKey="second", payload={})),
    "answered": Wait("escalation", "role clerk"),  # once the gateway has stopped
    "function-activity": Wait("function", "no worker on idle", data={"wait": "activity"}),
    "function-condition": Wait("function", "go", finish=lambda job: job.hub.ok("notify", "go", {}),
                               data={"wait": "condition"}),
    "function-signalled": Wait("function", "no worker on idle", data={"wait": "signalled"},
                               park=lambda job: job.hub.ok("notify", "early", {}, "--job", job.id)),
    "function-built": Wait("built", "no worker on idle"),
    "in-node": in_package("node", "nodeFunction", "node", RELEASES / "node_function.cjs", PACKAGE),
    "in-python": in_package("python", "python_function", sys.executable, "-B",
                            RELEASES / "python_function.py"),
    "moved": Wait("instant", "done"),
    "paused": task("idle", "paused", lambda job: job.hub.ok("pause", job.id),
                   lambda job: job.hub.ok("resume", job.id)),
    "fair": task("ranked", "no worker on ranked",
                 options=("--priority", 2, "--fairness-key", "tenant")),
    "topic-limit-holder": task("limited", "limited"),
    "topic-limit": task("limited", "limited"),
    "race": Wait("race", "no worker on idle"),
    "singleton": Wait("singleton", "no worker on idle"),
    "singleton-merged": Wait("singleton", "merged"),
    "notice": Wait("escalation", "role clerk", finish=expect_handler),  # like "answered"
    # These waits end after 10 s, so they come last.
    "function-sleep": Wait("function", "left", data={"wait": "sleep"}),
    "timer": Wait("timer", "timer,"),
    "retry": task("flaky", "503", lambda job: job.hub.worker("flaky").take().fail(503)),
    "rate-holder": Wait("rate", "no worker on idle"),
    "rate": Wait("rate", "rate limit"),
    "debounce-merged": Wait("debounce", "pending"),
    "debounce": Wait("debounce", "pending"),
    "leased": task("leased", "leased", lease),
}

# A job whose start is still in an inbox, and whose signal has already been sent.
UNREAD = "unread"
# A job that has ended, and that the archiver has not yet copied.
UNCOPIED = "uncopied"
TOPICS = ["served", "idle", "failing", "taken", "items", "flaky", "undoable", "ranked", "limited",
          "leased"]
