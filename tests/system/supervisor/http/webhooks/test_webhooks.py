"""Incoming webhooks. The published examples are in tests/unit/common/webhook."""

import json
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest

from harness import ROOT, System, eventually, run, wait_until_idle
from http_app import deploy, serve_build
from topologies import Cluster
from web import Api, listening
from webhook_sender import SECRET, deliver, signed

SCHEMES = "standard", "github", "stripe"
OTHER_SECRET = "whsec_" + "B" * 32
AT = "/v1/apps/shop"
KEEP = """
    - subscribes: keep
      activities:
        k: {type: trigger, job: {maps: {got: '{$self.output.data}'}}}
"""
ENTRIES = {
    **{f"/{scheme}": f'scheme = "{scheme}"; start = "keep";' for scheme in SCHEMES},
    "/signal": 'signal = "go"; options = { job = "order-{body.order}"; };'
               'data = { say = "{body.say}"; };',
    "/lobby": 'signal = "greet";',
    "/function": 'start = "idle"; options = { id = "f-{body.n}"; workflow = true; };'
                 'data = { signal = "paid-{body.n}"; };',
    "/notify": 'notify = "paid-{body.n}"; data = "{body.payment}";',
    "/again": 'start = "keep"; options = { id = "again"; if-exists = "replace"; };',
    "/topic": 'start = "{event}";',
    "/small": 'start = "keep"; max_body = 100;',
    "/large": 'start = "keep"; max_body = "40MB";',
    "/events": 'scheme = "github"; events = [ "pull_*", "push" ]; start = "keep"; data = {'
               ' e = "{event}"; d = "{delivery}"; absent = "{body.no}"; fixed = 1;'
               ' list = ( "{body.items.1}", { text = "<{body.items.0}>"; } ); };',
    "/events ": 'scheme = "github"; events = "p*"; start = "echo";',
}


def config_of(entries, port=0):
    groups = ", ".join(f'{{ path = "{path.strip()}"; secret_file = "shop.secret"; app = "shop"; '
                       f"{rest} }}\n" for path, rest in entries.items())
    return listening(f"webhooks = ( {groups} );", port)


def start(system):
    system.write("shop.secret", SECRET + "\n")
    deploy(Api.of(system.start()), "shop", KEEP)
    return system


@pytest.fixture(scope="module")
def module_system():
    system = System(config_of(ENTRIES))
    try:
        yield start(system)
    finally:
        system.close()


@pytest.fixture
def admin(shared):
    return Api.of(shared)


@pytest.fixture
def sender(admin):
    return admin.using(None)


def result_of(admin, answer):
    assert answer.status == 200, answer.text
    return admin.get(f"{AT}/jobs/{answer.json['jid']}/wait")["data"]


def job_count(admin):
    return sum(admin.get(f"{AT}/counts")["states"].values())


def test_the_signatures_of_the_senders_own_libraries_are_accepted(admin, sender):
    body = '{"id": "evt_lib",\n "text": "Zoë 🙂", "long": 12345678901234567890}'
    headers = json.loads(subprocess.check_output(
        ["node", ROOT / "tests/webhooks/sign.js", SECRET, "msg_lib", body]))
    for scheme in SCHEMES:
        client = sender.adding(headers[scheme])
        assert client.call("POST", f"/{scheme}", body + " ").status == 401
        assert result_of(admin, client.call("POST", f"/{scheme}", body))["got"] == json.loads(body)


def test_a_bad_or_stale_signature_is_refused_and_stores_nothing(shared, admin, sender):
    redis, body = shared.redis(), '{"id": "evt_bad"}'
    wait_until_idle(redis)
    keys, jobs = set(redis.call("KEYS", "*once*")), job_count(admin)
    for scheme in SCHEMES:
        path, good = f"/{scheme}", signed(scheme, body, "bad")
        answers = [deliver(sender, path, body, "bad", scheme, OTHER_SECRET),
                   admin.call("POST", path, body),
                   sender.adding(good).call("POST", path),
                   *(deliver(sender, path, body, "bad", other)
                     for other in SCHEMES if other != scheme),
                   *(deliver(sender, path, body, "bad", scheme, age=age)
                     for age in (330, -330) if scheme != "github")]
        assert {answer.status for answer in answers} == {401}, scheme
    assert "s old; the tolerance is 300 s" in deliver(sender, "/standard", body, age=400).message
    assert set(redis.call("KEYS", "*once*")) <= keys and job_count(admin) == jobs
    for scheme in SCHEMES:
        assert deliver(sender, f"/{scheme}", body, "bad", scheme, age=270).status == 200


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_redelivery_starts_no_second_job(shared, admin, sender, scheme):
    def attempt(number, delivery="again"):
        return deliver(sender, f"/{scheme}", {"id": delivery, "attempt": number}, delivery, scheme,
                       age=number)

    jobs = job_count(admin)
    with ThreadPoolExecutor(8) as pool:
        [jid] = {answer.json["jid"] for answer in pool.map(attempt, range(8))}
    admin.get(f"{AT}/jobs/{jid}/wait")
    admin.ok("DELETE", f"{AT}/jobs/{jid}")
    assert attempt(9).json == {"jid": jid}
    assert job_count(admin) == jobs
    assert attempt(0, "another").json["jid"] != jid

    redis = shared.redis()
    assert {round(redis.call("TTL", key) / 86400) for key in redis.call("KEYS", "*:once:*")} == {7}


def test_a_delivery_with_no_id_is_known_by_its_body(sender):
    jids = [deliver(sender, "/stripe", {"n": n}, scheme="stripe").json["jid"] for n in (1, 2, 1)]
    assert jids[0] == jids[2] != jids[1]


def test_a_signal_reaches_its_job_under_the_webhooks_name(admin, sender):
    body = {"order": 7, "say": "paid"}
    assert deliver(sender, "/signal", body, "early").status == 404
    admin.post(f"{AT}/start/hold", id="order-7")
    first = deliver(sender, "/signal", body, "early")
    assert admin.get(f"{AT}/jobs/order-7/wait")["data"] == {"heard": "paid"}
    assert [action["by"] for action in admin.get(f"{AT}/jobs/order-7/describe")["actions"]] == [
        "webhook:/signal"]
    assert deliver(sender, "/signal", body, "early").json == first.json
    assert deliver(sender, "/signal", body).status == 409


def test_a_body_may_have_a_byte_order_mark(admin, sender):
    assert result_of(admin, deliver(sender, "/standard", '\ufeff{"n": 1}'))["got"] == {"n": 1}


def test_a_redelivered_signal_wakes_one_job(admin, sender):
    def greet(say):
        return deliver(sender, "/lobby", {"place": "lobby", "say": say}, say).status

    jids = [admin.post(f"{AT}/start/meet")["jid"] for _ in range(2)]
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(greet, ["first"] * 6)) == {200}
    assert greet("second") == 200
    assert {admin.get(f"{AT}/jobs/{jid}/wait")["data"]["heard"] for jid in jids} == {
        "first", "second"}


def test_a_function_is_started_and_notified(shared, admin, sender):
    assert deliver(sender, "/function", {"n": 5}).json == {"jid": "f-5"}
    serve_build(shared, "shop", "v1")
    assert deliver(sender, "/notify", {"n": 5, "payment": {"cents": 12}}).status == 200
    assert "12" in json.dumps(admin.get(f"{AT}/jobs/f-5/wait")["data"])


def test_a_start_may_replace_a_job_without_a_token(admin, sender):
    for n in (1, 2):
        assert result_of(admin, deliver(sender, "/again", {"n": n}))["got"] == {"n": n}


def test_the_first_entry_that_takes_the_event_gets_it(admin, sender):
    def send(event, body):
        return deliver(sender.adding({"X-GitHub-Event": event}), "/events", body, event, "github")

    body = {"items": ["{event}", {"a": None}], "n": "a+b &é"}
    assert result_of(admin, send("pull_request", body))["got"] == {
        "e": "pull_request", "d": "pull_request", "fixed": 1,
        "list": [{"a": None}, {"text": "<{event}>"}]}
    form = urlencode({"payload": json.dumps(body, ensure_ascii=False)})
    assert result_of(admin, send("public", form)) == {"n": "a+b &é"}
    for event in "ping", "star":
        assert send(event, body).json == {"ignored": True}
    assert result_of(admin, deliver(sender, "/topic", {"type": "echo", "n": 3})) == {"n": 3}


def test_bad_input_is_refused_with_its_cause(shared, sender):
    for path, body, status, cause in [
            ("/standard", "Hello", 400, "the body is not JSON"),
            ("/standard", "", 400, "the body is not JSON"),
            ("/standard", "[" * 5000, 413, "nested too deeply"),
            ("/small", {"text": "x" * 100}, 413, "limit of 100 bytes"),
            ("/signal", {}, 400, "nothing at {body.order}"),
            ("/signal", {"order": ""}, 400, "nothing at {body.order}"),
            ("/signal", {"order": [1]}, 400, "{body.order} is an array"),
            ("/signal", {"order": "7\0x"}, 400, "NUL"),
            ("/notify", {"n": 1}, 400, "nothing at {body.payment}"),
            ("/topic", {"type": "nope"}, 404, "nope")]:
        answer = deliver(sender, path, body)
        assert answer.status == status and cause in answer.message, answer.text
    shared.wait_log("webhook /topic refused a signed delivery: .*nope")
    answer = sender.call("GET", "/standard")
    assert (answer.status, answer.headers["Allow"]) == (405, "POST")
    assert deliver(sender, "/standard/more", {}).status == 401


def test_unfinished_bodies_share_a_limit_that_frees_up_again(sender):
    size, body = 35 * 2**20, " " * 2**20 + "{}"
    headers = "".join(f"{name}: {value}\r\n" for name, value in signed("standard", "", "x").items())
    with ExitStack() as stack:
        for _ in range(2):
            unfinished = stack.enter_context(socket.create_connection(("127.0.0.1", sender.port)))
            unfinished.sendall(f"POST /large HTTP/1.1\r\nHost: x\r\n{headers}"
                               f"Content-Length: {size + 1}\r\n\r\n".encode() + b" " * size)
        eventually(lambda: deliver(sender, "/standard", body).status == 503)
    eventually(lambda: deliver(sender, "/standard", body).status == 200)


def test_a_reload_replaces_the_secret_and_a_bad_one_changes_nothing(shared, sender):
    def accepted():
        return [deliver(sender, "/standard", {}, secret=secret).status == 200
                for secret in (SECRET, OTHER_SECRET)]

    shared.write("shop.secret", "nonsense")
    assert 'must start with "whsec_"' in shared.ctl("reload").error["message"]
    assert accepted() == [True, False]
    for text, expected in ((f"\ufeff{OTHER_SECRET}\r\n\r\n {SECRET} ", [True, True]),
                           (SECRET, [True, False])):
        shared.write("shop.secret", text)
        shared.ok("reload")
        eventually(lambda expected=expected: accepted() == expected and len(shared.ps("http")) == 1)


def test_a_redelivery_to_another_host_of_a_cluster_takes_effect_once(new_system):
    home = start(new_system(config_of(ENTRIES), redis=Cluster))
    away = new_system(config_of(ENTRIES), redis=home.server)
    away.write("shop.secret", SECRET)
    admin = Api.of(away.start())
    admin.post(f"{AT}/start/hold", id="order-1")

    def answers(system):
        return [deliver(Api.of(system).using(None), path, {"order": 1, "say": "hi"}, "one").json
                for path in ("/standard", "/signal")]

    first = answers(home)
    os.kill(home.pids("http")[0], signal.SIGKILL)
    assert admin.get(f"{AT}/jobs/order-1/wait")["data"] == {"heard": "hi"}
    assert answers(away) == first and job_count(admin) == 2


@pytest.mark.parametrize("entries, secret, message", [
    ({"/a": ""}, SECRET, 'needs "start", "signal" or "notify"'),
    ({"/a": 'start = "a"; signal = "b";'}, SECRET, 'cannot be in one entry with "start"'),
    ({"a": 'start = "a";'}, SECRET, 'must start with "/"'),
    ({"/login": 'start = "a";'}, SECRET, "the API or the console has that path"),
    ({"/healthz": 'start = "a";'}, SECRET, "the API or the console has that path"),
    ({"/v1/mine": 'start = "a";'}, SECRET, "the API or the console has that path"),
    ({"/a": 'start = "{type}";'}, SECRET, 'unlike that in "{type}"'),
    ({"/a": 'start = "a"; data = { a = "{body.a"; };'}, SECRET, 'unlike that in "{body.a"'),
    ({"/a": 'signal = "a"; options = { jobs = "{body.a}"; };'}, SECRET, 'did you mean "job"'),
    ({"/a": 'start = "a"; options = { expire = "soon"; };'}, SECRET, '"expire"'),
    ({"/a": 'start = "a"; scheme = "github"; tolerance = 5;'}, SECRET, "signs no timestamp"),
    ({"/a": 'start = "a";', "/a ": 'start = "b";'}, SECRET, "never used"),
    ({"/a": 'start = "a"; events = "e";', "/a ": 'start = "b"; scheme = "stripe";'}, SECRET,
     "that differ"),
    ({"/a": 'start = "a"; scheme = "github";'}, " \n", "holds no secret"),
    ({"/a": 'start = "a";'}, "whsec_c2hvcnQ=", "shop.secret:1: the secret has 5 bytes"),
    ({"/a": 'start = "a";'}, None, "shop.secret"),
])
def test_a_wrong_entry_is_refused_with_its_line(tmp_path, entries, secret, message):
    (tmp_path / "hotmesh.conf").write_text(config_of(entries, 7480))
    if secret:
        (tmp_path / "shop.secret").write_text(secret)
    result = run("hotmesh-supervisor", "-t", cwd=tmp_path)
    assert result.status == 2 and message in result.err, result.err
    assert re.search(r"hotmesh.conf:\d", result.err)
