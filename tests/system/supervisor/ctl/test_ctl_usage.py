"""hotmeshctl where it needs no server: options, help, data files and manifests."""

import json
import os
import re
import signal
import subprocess

import pytest

from harness import ROOT, ctl, program, run

ORDERS = ROOT / "etc/examples/orders/orders.yaml"
BROKEN = """\
app:
  id: shop
  version: '1'
  graphs:
    - subscribes: order
      activities:
        order: { type: trigger }
        pack: { type: wroker, topic: pack }
        ship: { type: worker }
      transitions:
        order: [ { to: pack }, { to: ship } ]
"""


def text(*words, **options):
    return run("hotmeshctl", *words, **options)


def commands():
    listing = text("--help").out.partition("\nOptions")[0]
    return re.findall(r"^  ([a-z-]+(?: [a-z]+)?) ", listing, re.MULTILINE)


def test_every_command_has_help_that_fits_a_terminal():
    assert {"check", "run", "dead-letters resend", "ps"} <= set(commands())
    for name in commands():
        result = text(*name.split(), "--help")
        assert result.status == 0
        assert f"usage: hotmeshctl {name}" in result.out
        assert max(map(len, result.out.splitlines())) <= 80
    assert text("help", "run").out == text("run", "-h").out
    assert max(map(len, text("--help").out.splitlines())) <= 80


def test_the_manual_names_every_command_and_option():
    manual = (ROOT / "docs/reference/hotmeshctl.md").read_text()
    helps = text("--help").out + "".join(text("help", *name.split()).out for name in commands())
    names = commands() + re.findall(r"--[a-z-]+", helps)
    assert [name for name in names if not re.search(rf"[`[ ]{name}\b", manual)] == []


def test_the_release_is_printed():
    assert text("--version").out == f"hotmeshctl {ctl('--version').json['version']}\n"


@pytest.mark.parametrize("words, message", [
    ([], "no command"),
    (["chekc", "x"], 'did you mean "check"?'),
    (["eval"], "usage: hotmeshctl eval EXPR"),
    (["eval", "1", "2"], "too many arguments"),
    (["eval", "1", "--contxt=2"], 'did you mean "--context"?'),
    (["eval", "1", "--contex=2"], 'no option named "--contex"; did you mean "--context"?'),
    (["eval", "1", "--con"], 'no option named "--con"'),
    (["eval", "1", "-json"], 'no option named "-json"; did you mean "--json"?'),
    (["eval", "1", "--activate"], "eval takes no --activate"),
    (["eval", "1", "--context="], "--context needs a value"),
    (["eval", "{a: 1}"], "EXPR is not JSON: expected a key in double quotes at column 2"),
    (["eval", "[1, // one\n2]"], "a comment at column 5"),
    (["eval", "[NaN]"], "NaN in place of a number"),
    (["eval", " "], "EXPR is empty"),
    (["eval", "@absent.json"], "cannot read absent.json"),
    (["eval", ORDERS], "to read the file, write @"),
    (["eval", "-", "--context", "-"], "only one argument"),
    (["deploy", ORDERS, "--activate=yes"], "--activate takes no value"),
    (["graph", ORDERS, "--format", "png"], "mermaid or dot"),
    (["wait", "job", "--timeout", "soon"], "--timeout: "),
    (["wait", "job", "--timeout", "-1"], "--timeout: "),
    (["jobs", "--limit", "0"], "--limit: "),
    (["start", "topic", "{"], "DATA is not JSON"),
    (["start", "topic", "{}", "--batch", "-"], "TOPIC --batch FILE"),
    (["start", "topic", "--batch", "-", "--id", "a"], "--id-field"),
    (["start", "topic", "--batch", "absent.jsonl"], "cannot read absent.jsonl"),
    (["run", "topic", "{}", "--concurrency", "2"], "need --batch"),
    (["signal-all", "topic", "{}"], "needs --query"),
    (["scale", "engine", "-1"], "not a number of processes"),
    (["ps", "-c", "absent.conf"], "absent.conf"),
])
def test_wrong_usage_exits_2_with_the_cause(words, message, tmp_path):
    for_people = text(*words, stdin="1", cwd=tmp_path)
    assert (for_people.status, for_people.out) == (2, "")
    assert message in for_people.err and for_people.err.count("\n") == 1

    for_programs = text(*words, "--json", stdin="1", cwd=tmp_path)
    assert (for_programs.status, for_programs.err) == (2, "")
    assert for_programs.error["code"] == 400 and message in for_programs.error["message"]


@pytest.mark.parametrize("words", [
    ["--json", "--context", '{"a": 7}', "eval", '"{a}"'],
    ["eval", '--context={"a": 7}', '"{a}"', "--json"],
    ["--json", "eval", "--context", "{}", "--context", '{"a": 7}', "--", '"{a}"'],
])
def test_options_may_stand_anywhere(words):
    assert text(*words).json == {"value": 7}


@pytest.mark.parametrize("option, name", [("-c", "--config"), ("--context", "--context")])
def test_a_last_option_without_its_value_is_refused(option, name):
    assert f"{name} needs a value" in text("eval", "1", option).err


def test_a_negative_number_is_an_argument():
    assert ctl("eval", "-1.5").json == {"value": -1.5}


def test_nothing_after_two_dashes_is_an_option():
    assert "--help" in ctl("check", "--", "--help").error["message"]


def test_undefined_is_told_from_null():
    assert [ctl("eval", expr).json for expr in ('"{a}"', "null")] == [{}, {"value": None}]
    assert text("eval", '"{a}"').out == "undefined\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_data_comes_from_a_file_or_a_pipe_however_it_was_saved(encoding, tmp_path):
    content = '{\r\n  "name": "Zoë 🍞"\r\n}'.encode(encoding)
    path = tmp_path / "données 1.json"
    path.write_bytes(content)
    assert ctl("eval", '"{name}"', "--context", f"@{path}").json == {"value": "Zoë 🍞"}
    assert ctl("eval", '"{name}"', "--context", "-", stdin=content).json == {"value": "Zoë 🍞"}


def test_the_limits_of_a_configuration_in_the_folder_apply(tmp_path):
    (tmp_path / "hotmesh.conf").write_text("limits = { nesting = 10; };")
    result = ctl("eval", "[" * 20 + "]" * 20, cwd=tmp_path)
    assert (result.status, result.error["code"]) == (2, 413)
    assert "limits.nesting" in result.error["message"]


def test_a_broken_configuration_stops_check_only_if_it_was_named(tmp_path):
    (tmp_path / "hotmesh.conf").write_text("limits = ")
    assert ctl("check", ORDERS, cwd=tmp_path).status == 0
    assert ctl("check", ORDERS, "-c", "hotmesh.conf", cwd=tmp_path).status == 2


def test_control_characters_never_reach_the_terminal():
    value = {"k\x1b": "\x1b[2J\x9b\x7f\u202e\n"}
    shown = text("eval", value).out
    assert shown.isascii() and not re.search(r"[\x00-\x09\x0b-\x1f\x7f]", shown)
    assert json.loads(shown) == value
    assert "\x1b" not in text("\x1b[2J").err


def test_a_manifest_is_checked_and_drawn():
    assert ctl("check", ORDERS).json == {"app": "orders", "version": "1", "warnings": []}
    assert text("graph", ORDERS).out.startswith("flowchart")
    assert ctl("graph", ORDERS, "--format=dot").json["text"].startswith("digraph")


@pytest.mark.parametrize("command", ["check", "graph", "deploy"])
def test_a_refused_manifest_reports_every_problem(command, tmp_path):
    (tmp_path / "shop.yaml").write_text(BROKEN)
    result = ctl(command, "shop.yaml", cwd=tmp_path)
    assert (result.status, result.error["code"]) == (2, 400)
    assert [(p["file"], p["line"]) for p in result.error["problems"]] == [
        ("shop.yaml", 8), ("shop.yaml", 9)]

    report = text(command, "shop.yaml", cwd=tmp_path).err
    assert "shop.yaml:8:" in report and "type: wroker" in report and "shop.yaml:9:" in report


def test_a_server_that_is_not_there_exits_3(tmp_path):
    (tmp_path / "hotmesh.conf").write_text("")
    for words in (["ps"], ["jobs"], ["jobs", "--redis", f"unix://{tmp_path}/absent.sock"]):
        result = ctl(*words, cwd=tmp_path)
        assert (result.status, result.error["code"]) == (3, 503)


def test_a_closed_pipe_ends_the_program_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([program("hotmeshctl"), "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_output_that_cannot_be_written_is_an_error():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([program("hotmeshctl"), "eval", "1"], stdout=full,
                              stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space left" in done.stderr


def test_help_describes_an_option_as_its_command_uses_it():
    assert "only jobs whose entity" in text("retry", "--help").out
    assert "a label for the job's entity" in text("start", "--help").out
    assert "keep the signal" in text("notify", "--help").out
