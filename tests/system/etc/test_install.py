"""`make install`, and what a stranger does next. tests/handover does the same from clean builds."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BIN, ROOT, ctl, environment, sanitized
from release_records import PROGRAMS, commands, options_of, settings

STARTER = ["greet.sh", "hello.yaml", "hotmesh.conf"]


def shell(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{words}\n{done.stdout}{done.stderr}"
    return done.stdout


def make(target, *variables):
    """Other tests are using the build, so nothing in it may be made again."""
    keep = [f"--assume-old={name}"
            for name in ["directories.h", "Makefile", "all-am", "libhotmesh.la", *PROGRAMS]]
    shell("make", "-s", "-C", BIN, *keep, f"AM_MAKEFLAGS={' '.join(keep)}", target, *variables,
          env=environment({"MAKEFLAGS": ""}))


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not (BIN / "Makefile").exists():
        pytest.skip("the programs are not in a build folder")
    folder = tmp_path_factory.mktemp("install") / "my prefix"
    make("install", f"prefix={folder}")
    return folder


def pkg_config(prefix, *words):
    return shlex.split(shell("pkg-config", *words, "hotmesh",
                             env=environment({"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})))


def test_destdir_holds_all_and_uninstall_leaves_only_an_edited_configuration(prefix, tmp_path):
    variables = [f"DESTDIR={tmp_path}", f"prefix={prefix}"]
    staged = Path(f"{tmp_path}{prefix}")
    (staged / "etc").mkdir(parents=True)
    (staged / "etc/hotmesh.conf").write_text("# mine\n")

    make("install", *variables)
    assert files_in(staged) == files_in(prefix)
    assert str(tmp_path) not in (staged / "lib/pkgconfig/hotmesh.pc").read_text()

    make("uninstall", *variables)
    assert files_in(staged) == {"etc/hotmesh.conf"}
    assert (staged / "etc/hotmesh.conf").read_text() == "# mine\n"


def test_the_installed_configuration_is_valid_and_keeps_its_data_under_the_prefix(prefix):
    shell(prefix / "bin/hotmesh-supervisor", "-t", "-c", prefix / "etc/hotmesh.conf")
    assert f'\ndata_dir = "{prefix}/var/lib/hotmesh";' in (prefix / "etc/hotmesh.conf").read_text()


def test_all_give_the_same_release(prefix):
    release, = pkg_config(prefix, "--modversion")
    for name in PROGRAMS:
        assert shell(prefix / "bin" / name, "--version") == f"{name} {release}\n"


def test_the_library_is_versioned_and_exports_what_the_headers_declare(prefix):
    library = prefix / "lib/libhotmesh.so"
    soname = re.search(r"soname: \[(libhotmesh\.so\.\d+)\]", shell("readelf", "-d", library))[1]
    assert (prefix / "lib" / soname).resolve() == library.resolve()

    headers = "".join(path.read_text() for path in (prefix / "include").rglob("*.h"))
    exported = shell("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    assert set(exported) == set(re.findall(r"^HM_API [^(]*\b(hm_\w+)\(", headers, re.M))


@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++11"])
def test_each_header_compiles_alone(prefix, compiler):
    assert files_in(prefix / "include") == files_in(ROOT / "common/include")
    for name in files_in(prefix / "include"):
        shell(*compiler.split(), "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only",
              *pkg_config(prefix, "--cflags"), "-", input=f"#include <{name}>\nint main(void);\n")


@pytest.mark.parametrize("compiler", ["cc -xc", "c++ -xc++"])
def test_a_program_built_with_pkg_config_alone_finds_the_library(prefix, tmp_path, compiler):
    source = "#include <hotmesh.h>\n#include <stdio.h>\nint main(void) { puts(hm_version()); }\n"
    shell(*compiler.split(), "-", "-o", tmp_path / "release",
          *pkg_config(prefix, "--cflags", "--libs"),
          *(["-fsanitize=address,undefined"] if sanitized() else []), input=source)
    assert shell(tmp_path / "release", env={}).split() == pkg_config(prefix, "--modversion")


def man_page(prefix, name):
    text = (prefix / f"share/man/man{name[-1]}" / name).read_text()
    return re.sub(r"\\f[BR]", "", text).replace("\\-", "-")


def test_the_man_pages_name_every_command_and_option(prefix):
    for name in PROGRAMS:
        page = man_page(prefix, f"{name}.1")
        names = options_of(name) | set(commands() if name == "hotmeshctl" else [])
        assert [word for word in names if not re.search(rf"(^|[ []){word}\b", page, re.M)] == []


def test_the_man_page_has_an_entry_for_every_setting(prefix):
    assert {"data_dir", "max_body", "endpoint"} <= settings()
    words = set(re.findall(r"\w+", man_page(prefix, "hotmesh.conf.5")))
    assert settings() - words == set()


def offers(prefix, *words):
    """What bash offers for the last word."""
    script = ('. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _hotmesh; '
              'echo "${COMPREPLY[@]}"')
    completion = prefix / "share/bash-completion/completions" / words[0]
    return set(shell("bash", "-c", script, "bash", completion, *words).split())


def test_bash_offers_what_help_lists(prefix):
    assert offers(prefix, "hotmeshctl", "") == {name.split()[0] for name in commands()}
    for name in PROGRAMS:
        assert offers(prefix, name, "--") == options_of(name)
    for words in (["run"], ["token", "create"]):
        assert offers(prefix, "hotmeshctl", *words, "--") == (
            options_of("hotmeshctl") | options_of("hotmeshctl", *words))


@pytest.mark.parametrize("words, expected", [
    (["hotmeshctl", "--app", "run", "schedule", "p"], {"pause"}),
    (["hotmeshctl", "jobs", "--state", "f"], {"failed"}),
    (["hotmeshctl", "graph", "--format", "="], {"mermaid", "dot"}),
    (["hotmeshctl", "-c", ""], set()),
    (["hotmeshctl", "check", ""], set()),
    (["hotmesh-worker", "--protocol", ""], {"once", "lines"}),
    (["hotmesh-worker", "--", "cat", "--"], set()),
])
def test_bash_follows_the_words_so_far(prefix, words, expected):
    assert offers(prefix, *words) == expected


def test_what_init_prints_runs_a_job(prefix, new_system):
    system = new_system()
    env = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    advice = shell(prefix / "bin/hotmeshctl", "init", "new/Ada's $shop", cwd=system.folder)
    assert sorted(os.listdir(system.folder / "new/Ada's $shop")) == STARTER

    script = "set -e\n" + advice.partition("To run a job:")[2].replace(
        "hotmeshctl stop", "hotmeshctl run hello {}; hotmeshctl stop; wait")
    assert system.spawn("sh", "-c", script, env=env).wait(120) == 0, system.log("spawned.log")
    assert re.findall(r'"Hello, \w+"', system.log("spawned.log")) == [
        '"Hello, Ada"', '"Hello, world"']


def test_init_writes_into_this_folder_a_manifest_with_no_warning(tmp_path):
    assert sorted(ctl("init", cwd=tmp_path).json["files"]) == STARTER
    assert ctl("check", "hello.yaml", cwd=tmp_path).json["warnings"] == []


@pytest.mark.parametrize("name", STARTER)
def test_init_writes_nothing_if_one_of_its_files_exists(tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = ctl("init", tmp_path)
    assert (result.status, result.error["code"]) == (1, 409)
    assert name in result.error["message"]
    assert (os.listdir(tmp_path), (tmp_path / name).read_text()) == ([name], "mine")


def test_init_follows_no_link_and_names_a_folder_that_is_a_file(tmp_path):
    (tmp_path / "greet.sh").symlink_to("elsewhere")
    assert ctl("init", tmp_path).status == 1
    assert os.listdir(tmp_path) == ["greet.sh"]

    (tmp_path / "file").touch()
    assert "Not a directory" in ctl("init", tmp_path / "file").error["message"]
