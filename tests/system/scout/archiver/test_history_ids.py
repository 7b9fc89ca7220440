"""Starts, filters and tokens reach the job in history that they name, and no other."""

import pytest

import escalation_jobs
from flows import rule
from harness import eventually
from history_rig import WITH_HISTORY, backdate, found, history, moved, psql
from web import Api, listening

CONFIG = WITH_HISTORY + history() + "engine = { processes = 1; };\n" + listening()

# A job waits for a signal, waits for a worker or ends, as its input's `does` says.
JOB = """
    activities:
      t:
        type: trigger
        stats: { parent: '{$self.input.data.parent}' }
        job: { maps: { n: '{$self.output.data.n}' } }
      hold: { type: hook }
      work: { type: worker, topic: work }
    transitions:
      t:
        - { to: hold, conditions: { match: [{ expected: wait, actual: '{t.output.data.does}' }] } }
        - { to: work, conditions: { match: [{ expected: work, actual: '{t.output.data.does}' }] } }
    hooks: { %s }
    """ % rule("release", "hold")
SECRET = """
    subscribes: secret
    activities: { s: { type: trigger }, nap: { type: hook, sleep: '{s.output.data.nap}' } }
    transitions: { s: [ { to: nap } ] }
    """


@pytest.fixture
def sql(shared):
    session = psql(shared)
    yield session.sql
    session.close()


def test_a_filter_acts_on_the_earlier_job_that_it_matches(flow, sql):
    hub = flow(JOB)
    hub.start("a", {"who": "ada"})
    moved(hub, "a")
    backdate(hub, sql, "a")
    hub.start("a", {"who": "bo", "does": "wait"})
    assert found(hub) == ["a", "a"]

    [row] = hub.ctl("interrupt", "--input", {"who": "ada"}, "--state", "done").json["jobs"]
    assert row["error"]["code"] == 409
    assert hub.ok("scrub", "--input", {"who": "ada"})["jobs"] == [{"jid": "a"}]
    assert found(hub, "--input", {"who": "ada"}) == []
    assert found(hub, "--input", {"who": "bo"}) == ["a"] and hub.state("a") == "running"


def test_scrub_erases_the_escalations_of_the_earlier_jobs(shared, app, sql):
    hub = shared.deploy(escalation_jobs.manifest({"role": "clerk", "description": "SECRET"}), app)
    dump = f"SELECT description FROM hmsh_escalations WHERE app_id = '{app}'"
    hub.ok("start", "ask", {}, "--id", "a")
    escalation_jobs.resolve(shared, escalation_jobs.row_of(shared, "a"), {})
    moved(hub, "a")
    backdate(hub, sql, "a")
    hub.ok("start", "ask", {}, "--id", "a")
    eventually(lambda: sql(dump).split() == ["SECRET"] * 2)
    hub.ok("scrub", "a")
    eventually(lambda: "SECRET" not in sql(dump), "both rows to be erased")


def test_a_failed_job_stays_in_history_when_another_takes_its_id(flow, sql):
    hub = flow(JOB, SECRET)
    hub.start("a", {"does": "work"})
    hub.start("dependent", {"parent": "a", "does": "wait"})
    eventually(lambda: hub.ok("export", "a")["dependencies"])
    hub.worker("work").take().fail(message="no stock")
    moved(hub, "a")
    backdate(hub, sql, "a")
    hub.start("a", {"nap": 0}, topic="secret")
    moved(hub, "a")
    assert found(hub, "--error", "no stock") == ["a"]
    assert found(hub, "--id-prefix", "a") == ["a", "a"]
    assert hub.state("dependent") == "running"

    [row] = hub.ok("retry", "--state", "failed", "--dry-run")["jobs"]
    assert "a later job has its id" in row["refusal"]["message"]
    assert hub.ctl("retry", "--state", "failed").json["jobs"][0]["error"] == row["refusal"]

    hub.ok("scrub", "--state", "failed")
    hub.becomes("dependent", "interrupted")
    assert found(hub, "--id-prefix", "a") == ["a"] and hub.state("a") == "done"


def test_a_token_finds_and_reads_only_its_apps_and_topics(flow, shared):
    hub = flow(JOB, SECRET)
    hub.start("mine", {"k": 1})
    hub.start("mine-waits", {"k": 1, "does": "wait"})
    hub.start("other", {"k": 1}, topic="secret")
    hub.start("other-waits", {"k": 1, "nap": 3600}, topic="secret")
    moved(hub, "mine", "other")

    def token(name, *scope):
        return Api.of(shared).using(shared.ok("token", "create", name, "--can", "read", "--can",
                                              "operate", *scope)["token"])

    api, jobs = token("by-topic", "--topic", "go"), f"/v1/apps/{hub.name}/jobs"
    page = api.get(jobs, input='{"k":1}')
    assert [row["jid"] for row in page["jobs"]] == ["mine-waits", "mine"] and page["count"] == 2
    assert api.get(jobs, count="true")["count"] == 2
    for path in ("", "/wait", "/export", "/describe", "/progress"):
        assert api.call("GET", f"{jobs}/other{path}").status == 403
    assert api.call("DELETE", f"{jobs}/other").status == 403
    for method, path, jid in (("POST", "/pause", "mine-waits"), ("POST", "/resume", "mine-waits"),
                              ("DELETE", "", "mine")):
        assert api.call(method, f"{jobs}{path}?since=1h").json["jobs"] == [{"jid": jid}]
    assert found(hub) == ["mine-waits", "other", "other-waits"]
    assert token("by-app", "--app", "elsewhere").call("GET", f"{jobs}?since=1h").status == 403


@pytest.mark.parametrize("generated", [False, True])
def test_a_job_in_history_is_used_or_replaced(flow, generated):
    hub = flow(JOB)
    signal = ["--signal", "release"]
    jid = hub.ok("run", "go", {"n": 1}, *([] if generated else ["--id", "j"]))["metadata"]["jid"]
    for n, options, result in [(2, ["--if-exists", "use"], 1), (3, signal, 3),
                               (4, ["--if-exists", "replace", *signal], 4)]:
        moved(hub, jid)
        assert hub.ctl("start", "go", {}, "--id", jid).error["code"] == 409
        assert hub.ok("run", "go", {"n": n, "does": "wait"}, "--id", jid,
                      *options)["data"] == {"n": result}


def test_a_merged_job_moves_and_a_moved_singleton_is_retried_and_paused(flow):
    hub = flow("\n    singleton: {}" + JOB)
    worker = hub.worker("work")
    hub.start("leader", {"n": 1, "does": "work"}, "--priority", "1")
    task = worker.take()
    hub.start("merged", {"n": 2})
    hub.waits_for("merged", "leader")
    task.fail()
    error = hub.failure("merged")
    moved(hub, "leader", "merged")
    assert hub.failure("merged") == error
    assert hub.ok("describe", "merged")["merged_into"] == "leader"
    assert (hub.kept_for("leader"), hub.kept_for("merged")) == (None, 30 * 86400)
    assert [hub.ctl(verb, "merged").error["code"] for verb in ("retry", "pause")] == [409, 409]

    hub.ok("retry", "leader")
    task = worker.take()
    hub.ok("pause", "leader")
    task.reply()
    assert found(hub, "--input", {"n": 1}, "--state", "paused") == ["leader"]
    hub.ok("resume", "leader")
    assert hub.result("leader") == {"n": 1}
