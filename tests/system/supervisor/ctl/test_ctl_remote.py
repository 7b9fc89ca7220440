"""hotmeshctl --url prints and exits as it does on the supervisor's machine."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from certificates import Authority
from escalation_jobs import WITH_POSTGRES
from harness import ROOT, Commands, environment, eventually, program, run
from timing import drain
from web import Api, listening, reserved_port

CONFIG = listening() + WITH_POSTGRES

MANIFEST = """
app:
  id: APP
  version: '1'
  graphs:
    - subscribes: echo
      publishes: echoed
      activities:
        t:
          type: trigger
          stats: {key: all, measures: [{measure: index, target: '{$self.input.data.n}'}]}
          job: {maps: {n: '{$self.output.data.n}'}}
    - subscribes: hold
      activities:
        u: {type: trigger}
        h: {type: hook, job: {maps: {heard: '{$self.hook.data.say}'}}}
      transitions:
        u: [{to: h}]
      hooks:
        go:
          - to: h
            conditions:
              match: [{expected: '{u.output.data.key}', actual: '{$self.hook.data.key}'}]
    - subscribes: work
      activities:
        v: {type: trigger}
        w: {type: worker, topic: task}
      transitions:
        v: [{to: w}]
    - subscribes: yearly
      schedule: {cron: '0 0 1 1 *'}
      activities:
        y: {type: trigger}
"""

ODD_ID = "a/b ?%41+é#&"
QUERY = {"data": {"n": 1}, "range": "1h", "end": "NOW"}


def token_of(system):
    return (system.folder / "data/http.token").read_text().strip()


class Remote(Commands):
    """hotmeshctl with only a URL and a token, in a folder that has no configuration."""

    def __init__(self, system, *prefix, port=None):
        self.system, self.prefix, self.folder = system, list(prefix), system.folder / "elsewhere"
        self.folder.mkdir(exist_ok=True)
        self.env = {"HOTMESH_URL": f"http://127.0.0.1:{port or Api.of(system).port}",
                    "HOTMESH_TOKEN": token_of(system)}

    def text(self, *words, env=None, **options):
        return super().text(*words, env=self.env | (env or {}), **options)

    def spawn(self, *words):
        return self.system.spawn(program("hotmeshctl"), *self.prefix, *words, env=self.env,
                                 cwd=self.folder, stdout=subprocess.PIPE)


@pytest.fixture(scope="module")
def twins(module_system):
    """Two apps with the same jobs. One is used locally, and the other over HTTP."""
    hubs = [module_system.deploy(MANIFEST, name) for name in ("twin-a", "twin-b")]
    for hub in hubs:
        hub.ok("run", "echo", {"n": 1}, "--id", ODD_ID)
        for n in range(6):
            hub.ok("start", "hold", {"key": f"h{n}"}, "--id", f"h{n}")
        hub.ok("start", "work", {}, "--id", "failed")
        hub.worker("task").take().fail(500, "broken")
        hub.ctl("wait", "failed")
    drain(module_system)
    return hubs[0], *(Remote(module_system, "--app", hub.name) for hub in hubs)


def comparable(result):
    """Leaves out the app's name, random ids, times, and the id of the client that waited."""
    text = f"{result.out}\n--\n{result.err}".replace("twin-b", "twin-a")
    text = re.sub(r',"ngn":"[^"]*"', "", text)
    text = re.sub(r'"(gid|ts|jc|ju|id|waited_ms|oldest_ms|next)":("[^"]*"|\d+)', r'"\1"', text)
    return result.status, re.sub(r" *\b[\d.]+ (ms|s)\b *|(?<=sent )\S+", " ", text)


@pytest.mark.parametrize("words, status", [
    (["versions"], 0), (["jobs"], 0), (["jobs", "--limit", 2, "--topic", "hold"], 0),
    (["jobs", "--limit", 5000], 0), (["jobs", "--state", "odd"], 2),
    *(([command, ODD_ID], 0) for command in ("state", "status", "export", "raw", "wait")),
    (["describe", "h0"], 0), (["describe", "failed"], 0), (["wait", "failed"], 1),
    (["wait", ODD_ID, "--timeout", "2h"], 0),
    (["progress", "failed"], 0), (["progress", "absent"], 1), (["progress", "h0", "--after", 1], 2),
    (["state", "absent"], 1), (["wait", "absent"], 1), (["wait", "h0", "--timeout", 0.05], 3),
    (["stats", "echo", QUERY], 0), (["ids", "echo", QUERY, "--facet", "n:1", "--facet", "n:2"], 0),
    (["queues"], 0), (["partitions"], 0), (["dead-letters"], 0), (["schedule", "list"], 0),
    (["dead-letters", "resend", "1-0"], 1), (["doctor"], 0), (["ps"], 0), (["inbox"], 0),
    (["escalation", "count", {"role": "nobody"}], 0), (["escalation", "odd"], 2),
    (["claim", "00000000-0000-4000-8000-000000000000"], 1),
    (["start", "absent", {}], 1), (["start", "echo", {"n": 1}, "--id", ODD_ID], 1),
    (["start", "echo", {}, "--traceparent", "odd"], 2), (["run", "echo", {}, "--search", "[1]"], 2),
    (["activate", "9"], 1), (["activate", "--build", "9"], 1), (["forget", "9"], 1),
    (["notify", "a/b", {}, "--expire", "5m"], 1),
    (["move", "--build", "9"], 1), (["hook", "absent", "f", {}], 1), (["retry", ODD_ID], 1),
    (["reply", {"odd": 1}, {}], 2), (["throttle", -2], 2), (["notify", "n", {}, "--expire", -1], 2),
], ids=str)
def test_a_command_that_changes_nothing_gives_the_same_both_ways(twins, words, status):
    local, remote, _ = twins
    assert comparable(remote.ctl(*words)) == comparable(local.ctl(*words))
    result = remote.text(*words)
    assert result.status == status
    assert comparable(result) == comparable(local.text(*words))


@pytest.mark.parametrize("words, status", [
    (["start", "echo", {"n": 2}, "--id", "s", "--search", {"a": "é &"}, "--expire", -1], 0),
    (["--json", "run", "echo", '{"n": 12345678901234567890}', "--id", "../r"], 0),
    (["run", "hold", {"key": "late"}, "--id", "late", "--timeout", 0.05], 3),
    (["signal", "go", {"key": "h1", "say": 1}, "--job", "h1"], 0),
    (["interrupt", "h2", "--reason", "a & b", "--code", 499, "--descend"], 0),
    (["cancel", "h3"], 0), (["scrub", "h4"], 0), (["retry", "--topic", "work"], 0),
    (["cancel", "--topic", "hold", "--limit", 2, "--reason", "enough"], 0),
    (["scrub", "--topic", "echo"], 0), (["activate", "1"], 0),
    (["schedule", "pause", "yearly"], 0), (["throttle", 0, "--topic", "task"], 0),
], ids=str)
def test_a_change_gives_the_same_both_ways(twins, words, status):
    local, _, remote = twins
    drain(local.system)
    result = remote.text(*words)
    assert result.status == status
    assert comparable(result) == comparable(local.text(*words))


@pytest.mark.parametrize("command", ["start", "run"])
def test_each_line_of_a_batch_has_the_same_outcome_both_ways(twins, command):
    lines = "".join(json.dumps({"n": n, "key": f"{command}{n % 40}"}) + "\n" for n in range(50))
    outcomes = []
    for hub in (twins[0], twins[2]):
        result = hub.ctl(command, "echo", "--batch", "-", "--id-field", "key", stdin=lines + "{\n")
        assert result.status == 2
        outcomes.append({line["line"]: (line.get("jid"), line.get("data"), line.get("error"))
                         for line in result.lines})
    assert len(outcomes[0]) == 51 and outcomes[0] == outcomes[1]


def test_jobs_are_listed_and_deleted_past_the_size_of_one_request(shared, app):
    hub, remote = shared.deploy(MANIFEST, app), Remote(shared, "--app", app)
    assert remote.ctl("start", "echo", "--batch", "-", stdin='{"n": 1}\n' * 1200).status == 0
    drain(shared)
    page = remote.ok("jobs", "--limit", 1100)
    assert page == hub.ok("jobs", "--limit", 1100) and len(page["jobs"]) == 1100
    assert len(remote.ok("scrub", "--topic", "echo")["jobs"]) == 1200


def test_a_manifest_with_references_deploys_as_the_same_version(shared, app):
    remote, results = Remote(shared), []
    path = shared.write(f"{app}/app.yaml",
                        f"app: {{id: {app}, version: 1, graphs: [{{$ref: graph.yaml}}]}}")
    for hub, text in ((shared, "a"), (remote, r'"\N\L\x7f\uFFFE\U0001F35E 1e3"')) * 2:
        shared.write(f"{app}/graph.yaml", "subscribes: t\nodd: 1\nactivities: {t: {type: trigger, "
                     f"job: {{maps: {{text: {text}, n: 1e21, big: 12345678901234567890}}}}}}}}")
        results.append(hub.text("deploy", path, "--activate"))
    assert "graph.yaml:2" in results[3].err and "deployed before" in results[3].err
    assert results[3] == results[2]
    before = shared.app(app).ok("versions")
    shared.ok("deploy", path)
    assert {row["hash"] for row in shared.app(app).ok("versions")} == {r["hash"] for r in before}


def test_an_escalation_is_claimed_and_resolved(shared):
    remote = Remote(shared)
    row = remote.ok("escalation", "create", {"role": "remote"})
    assert [entry["id"] for entry in remote.ok("inbox", "--role", "remote")] == [row["id"]]
    assert remote.ok("claim", row["id"], "--as", "ada")["entry"]["assigned_to"] == "ada"
    assert remote.ctl("resolve", row["id"], {}, "--as", "bob").status == 1
    assert remote.ok("resolve", row["id"], {}, "--as", "ada")["entry"]["status"] == "resolved"


def test_with_several_apps_only_some_commands_need_one(shared, twins):
    remote = Remote(shared)
    assert re.search("choose one with --app: .*twin-a", remote.ctl("jobs").error["message"])
    assert remote.ok("dead-letters") == shared.ok("dead-letters")
    assert remote.ok("doctor")["jobs"] > twins[1].ok("doctor")["jobs"]


def test_a_token_that_may_use_one_app_needs_no_app_option(shared, twins):
    def using(name, *options):
        return {"HOTMESH_TOKEN": shared.ok("token", "create", name, *options)["token"]}

    remote, one = Remote(shared), using("one", "--can", "read", "start", "--app", "twin-b")
    assert remote.ok("run", "echo", {"n": 1}, env=one)["metadata"]["app"] == "twin-b"
    assert remote.ok("doctor", env=one)["jobs"] == twins[2].ok("doctor")["jobs"]
    assert remote.ok("dead-letters", env=one) == twins[2].ok("dead-letters")
    refusal = remote.ctl("cancel", "h0", env=one)
    assert (refusal.status, refusal.error["code"]) == (1, 403)
    message = remote.ctl("start", "echo", {}, env=using("any", "--can", "start")).error["message"]
    assert message.endswith("choose one with --app")


def test_progress_is_the_same_both_ways_and_continues_after_the_role_ends(shared, app):
    hub, remote = shared.deploy(MANIFEST, app), Remote(shared, "--app", app)
    steps = """for n in 1 2 3; do
        echo HOTMESH_PROGRESS $n >&2; until [ -e step$n ]; do sleep .02; done
    done"""
    hub.ok("start", "work", {}, "--id", ODD_ID)
    worker = shared.spawn(program("hotmesh-worker"), *hub.prefix, "--topic", "task",
                          "--", "sh", "-c", steps)
    following = remote.spawn("--json", "progress", ODD_ID)
    lines = [following.stdout.readline()]
    for timeout in 0, 0.05:
        assert remote.text("progress", ODD_ID, "--timeout", timeout) == hub.text(
            "progress", ODD_ID, "--timeout", 0)
    os.kill(shared.pids("http")[0], signal.SIGKILL)
    for n in 1, 2, 3:
        shared.write(f"step{n}", "")
        lines.append(following.stdout.readline())
    assert following.communicate()[0] == b"" and following.returncode == 0
    assert b"".join(lines).decode() == hub.ctl("progress", ODD_ID).out
    after = ("progress", ODD_ID, "--after", json.loads(lines[1])["id"])
    assert [line.get("progress") for line in remote.ctl(*after).lines] == [3, None]
    worker.terminate()


def test_run_and_watch_continue_after_the_role_ends(shared, app):
    hub, remote = shared.deploy(MANIFEST, app), Remote(shared, "--app", app)
    watch = remote.spawn("--json", "watch", "echoed", "--limit", 1)
    assert json.loads(watch.stdout.readline()) == {"watching": "echoed"}
    running = remote.spawn("--json", "run", "hold", {"key": "k"}, "--id", "j")
    eventually(lambda: hub.ctl("status", "j").status == 0)
    shared.ok("restart", "http")
    os.kill(shared.pids("http")[0], signal.SIGKILL)
    remote.ok("signal", "go", {"key": "k", "say": "hi"})
    assert json.loads(running.communicate()[0])["data"] == {"heard": "hi"}
    eventually(lambda: hub.ok("run", "echo", {"n": 7}) and watch.poll() is not None)
    assert json.loads(watch.communicate()[0])["job"]["data"] == {"n": 7}
    assert (running.returncode, watch.returncode) == (0, 0)


def test_a_wait_continues_through_a_restart_of_the_whole_system(new_system):
    system = new_system(listening() + "engine = { processes = 1; };").start()
    hub = system.deploy(MANIFEST)
    running = Remote(system).spawn("--json", "run", "hold", {"key": "k"}, "--id", "j")
    eventually(lambda: hub.ctl("status", "j").status == 0)
    system.stop()
    system.start().ok("signal", "go", {"key": "k", "say": "hi"})
    assert json.loads(running.communicate()[0])["data"] == {"heard": "hi"}


@contextmanager
def proxy(answer):
    """Serves each request with answer(handler), on a port of loopback."""
    handler = type("Handler", (BaseHTTPRequestHandler,),
                   {"do_GET": answer, "do_POST": answer, "log_message": lambda *_: None})
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def test_a_start_whose_answers_are_lost_makes_one_job(shared, app):
    hub, api, keys = shared.deploy(MANIFEST, app), Api.of(shared), []

    def lose_two(request):
        keys.append(request.headers["Idempotency-Key"])
        body = request.rfile.read(int(request.headers["Content-Length"]))
        answer = api.adding({"Idempotency-Key": keys[-1]}).call("POST", request.path, body)
        if len(keys) == 1:
            request.connection.shutdown(socket.SHUT_RDWR)
        elif len(keys) == 2:
            request.send_error(502)
        else:
            request.send_response(answer.status)
            request.send_header("Content-Type", "application/json")
            request.end_headers()
            request.wfile.write(answer.text.encode())

    with proxy(lose_two) as port:
        jid = Remote(shared, "--app", app, port=port).ok("start", "hold", {"key": "k"})["jid"]
    assert len(keys) == 3 and len(set(keys)) == 1
    assert [job["jid"] for job in hub.ok("jobs")["jobs"]] == [jid]


def test_a_redirect_is_not_followed(shared):
    paths = []

    def redirect(request):
        paths.append(request.path)
        request.send_response(307)
        request.send_header("Location", "/moved")
        request.end_headers()

    with proxy(redirect) as port:
        result = Remote(shared, port=port).ctl("ps")
    assert result.status == 3 and "redirect" in result.error["message"] and len(paths) == 1


@pytest.mark.parametrize("words, env, status, message", [
    (["stop"], {}, 2, "stop does not work over HTTP"),
    (["token", "list"], {}, 2, "token list does not work over HTTP"),
    (["ps"], {"HOTMESH_TOKEN": "secret"}, 1, "the token is wrong"),
    (["start", "t", "--batch", "-"], {"HOTMESH_TOKEN": "secret"}, 1, "the token is wrong"),
    (["ps"], {"HOTMESH_TOKEN": ""}, 2, "needs a token"),
    (["ps"], {"HOTMESH_TOKEN": "secret\nX-Other: 1"}, 2, "one word"),
    (["ps", "--url", "http://ada:secret@127.0.0.1"], {}, 2, "only a host, a port and a path"),
    (["ps", "--url", "secret"], {}, 2, "must start with http://"),
    (["ps", "--url", "http://127.0.0.1", "-c", "a.conf"], {}, 2, "either --url or --config"),
    (["ps", "--token", "secret", "-c", "a.conf"], {}, 2, "--token needs --url"),
    (["ps", "--token-file", "absent"], {}, 2, "cannot read absent"),
    (["ps", "--namespace", "other"], {}, 2, "--namespace cannot be used"),
    (["state", "", "--app", "a"], {}, 2, "the job is empty"),
])
def test_a_refusal_names_its_cause_and_no_secret(shared, words, env, status, message):
    result = Remote(shared).text(*words, env=env)
    assert (result.status, result.out) == (status, "")
    assert message in result.err and "secret" not in result.err


def test_an_unreachable_server_exits_3_unless_a_local_option_is_given(shared):
    remote = Remote(shared, port=reserved_port())
    result = remote.ctl("ps")
    assert result.status == 3 and "cannot reach http://127.0.0.1:" in result.error["message"]
    assert remote.ok("ps", "-c", shared.conf)
    assert remote.ok("partitions", "--redis", f"unix://{shared.redis_socket()}")
    assert remote.ok("eval", "1") == {"value": 1}


def test_a_token_on_the_command_line_is_hidden_from_other_users(shared, twins):
    watch = twins[1].spawn("watch", "*", "--token", token_of(shared))
    assert watch.stdout.readline() == b"watching *\n"
    assert token_of(shared) not in Path(f"/proc/{watch.pid}/cmdline").read_text()
    watch.terminate()
    watch.communicate()


def test_the_manuals_https_example_works_and_certificates_are_verified(new_system):
    section = (ROOT / "docs/reference/http.md").read_text().partition("## HTTPS")[2]
    section = section.replace("DNS:jobs.example.com", "IP:127.0.0.1")
    section = re.sub(r"[\w.]+:7443", f"127.0.0.1:{reserved_port()}", section)
    make, config, command = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:3]
    system = new_system(config + "engine = { processes = 1; };")
    subprocess.run(["sh", "-ec", make], cwd=system.folder, check=True, capture_output=True)
    system.start().write("my.token", token_of(system) + "\r\n")
    words = command.split()[1:]
    assert "engine" in run("hotmeshctl", *words, cwd=system.folder).out

    system.deploy(MANIFEST, "only")
    assert run("hotmeshctl", *words[:-1], "jobs", cwd=system.folder).out == "no jobs\n"
    other = ["--ca-file", Authority(system.folder, "other").file]
    by_name = ["--url", words[1].replace("127.0.0.1", "localhost")]
    for wrong in (words[:2] + words[4:], words + other, words + by_name):
        result = run("hotmeshctl", *wrong, cwd=system.folder)
        assert result.status == 3 and "cannot trust the certificate" in result.err


def test_a_terminal_is_told_when_the_url_names_another_system(shared, tmp_path):
    def said(folder, terminal):
        ours, theirs = pty.openpty() if terminal else os.pipe()
        subprocess.run([program("hotmeshctl"), "partitions"], cwd=folder, stderr=theirs, check=True,
                       stdout=subprocess.DEVNULL, env=environment(Remote(shared).env))
        os.write(theirs, b".")
        text = b""
        while not text.endswith(b"."):
            text += os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
        return b"using $HOTMESH_URL" in text

    (tmp_path / "hotmesh.conf").write_text("")
    assert said(tmp_path, terminal=True)
    assert not said(tmp_path, terminal=False) and not said(shared.folder, terminal=True)


def test_a_job_id_in_place_of_an_escalation_id_points_to_the_inbox(shared):
    assert "hotmeshctl inbox" in shared.ctl("resolve", "order-1", {}).error["message"]
