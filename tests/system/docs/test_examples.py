"""The README, the getting-started pages and the guides work as they are typed.

A page's blocks run in order, in one shell and an empty folder:

- A block that follows "`NAME.EXT`:" is saved as that file. A `diff` block there changes the file.
- A `sh` block must succeed.
- In a `console` block, each "$ COMMAND" must print the lines below it. "..." matches any text, and
  the amount of white space does not count. A command that only looks is repeated until it matches.
  If no output is shown, or only "...", the command must succeed.

A page that starts no supervisor gets a running one, and can import both packages. The
getting-started pages get neither: they are the tests of installing the packages.
"""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from harness import PATIENCE, ROOT, environment
from node_package import PACKAGE, build_package
from order_example import EXAMPLE, PATH
from web import reserved_port

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/start/*.md")),
         *sorted(ROOT.glob("docs/guides/*.md"))]
BLOCK = re.compile(r"(?:`([\w./-]*\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LOOKS = re.compile(r"(hotmeshctl (--app \S+ |--json )*(ps|describe|inbox|jobs|state|queues|counts|"
                   r"dead-letters|builds|versions|schedule list)|cat|grep|sort|tail)\b")
NOT_RUN = ("etc/quickstart", "tests/run")  # CI runs these itself
OFFLINE = {"npm_config_audit": "false", "npm_config_prefer_offline": "true", "PIP_NO_INDEX": "1",
           "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PYTHONPATH": ""}

PREAMBLE = """
set -e
trap 'echo "failed: $BASH_COMMAND"; tail -n 20 *.log' ERR
trap 'kill $(jobs -p) 2>/dev/null || :; wait' EXIT
mkdir page && cd page

# prints SECONDS COMMAND PATTERN
prints() {
    local output status until=$((SECONDS + $1))
    until output=$(set -o pipefail; eval "$2" 2>&1 | tr -s ' \\n' ' '); status=$?
          [[ $output =~ $3 && ($status = 0 || $3 != '^ *.* *$') ]]; do
        ((SECONDS < until)) || { echo "$2 printed: $output"; return 1; }
        sleep 0.1
    done
}
"""
PACKAGES = f"""
mkdir node_modules && ln -s {PACKAGE} node_modules/hotmesh
ln -s {PACKAGE}/node_modules/@types node_modules/
mkdir .bin && ln -s {sys.executable} .bin/python
PATH=$PWD/.bin:{PACKAGE}/node_modules/.bin:$PATH
export PYTHONPATH={ROOT}/worker/python PYTEST_PLUGINS=hotmesh.testing.plugin
"""
SERVER = """
echo 'http = { listen = "127.0.0.1:7480"; };' >hotmesh.conf
hotmesh-supervisor -c hotmesh.conf 2>supervisor.log &
until hotmeshctl ps >/dev/null 2>&1; do sleep 0.1; done
export HOTMESH_URL=http://127.0.0.1:7480 HOTMESH_TOKEN=$(cat hotmesh-data/http.token)
"""
# More checks of the package that a getting-started page has installed last.
AFTERWARDS = {
    "node": f"""
cp {PACKAGE}/test/types.mts .
../shop/node_modules/.bin/tsc --noEmit --strict --skipLibCheck --target ES2022 --module NodeNext \\
    --typeRoots ../shop/node_modules/@types types.mts
""",
    "python": f"""
diff -r -x __pycache__ {ROOT}/worker/python/hotmesh .venv/lib/*/site-packages/hotmesh
python -m pytest -q
"""}


def pattern_of(shown):
    pieces = (re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", " ".join(piece.split()))
              for piece in shown.split("..."))
    return "^ *" + ".*".join(pieces) + " *$"


def session(text):
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        patience = int(PATIENCE) if LOOKS.match(command) else 0
        yield (f"prints {patience} {shlex.quote(command)} {shlex.quote(pattern_of(shown))}\n"
               if shown.strip() else command + "\n")


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] != other)
                    for other in "+-")
        assert text.count(old) == 1, hunk
        text = text.replace(old, new)
    return text


def script_of(page, files):
    """Fills `files` with the last text of each file that the page saves."""
    for name, language, text in BLOCK.findall(page):
        if name and language != "console":
            files[name] = text = patched(files[name], text) if language == "diff" else text
            yield f"mkdir -p \"$(dirname {name})\"; cat >{name} <<'END'\n{text}END\n"
        elif language == "sh" and not text.startswith(NOT_RUN):
            yield text
        elif language == "console":
            yield from session(text)


def clone(folder):
    """What the getting-started pages need of a clone. They build in it, so it must be a copy."""
    for source in (PACKAGE, ROOT / "worker/python", EXAMPLE):
        shutil.copytree(source, folder / source.relative_to(ROOT), symlinks=True,
                        ignore=lambda at, _: ["dist"] if at == str(PACKAGE) else [])
    subprocess.run("git init -q && git add worker/python && "
                   "git -c user.name=t -c user.email=t@t commit -qm t",
                   shell=True, cwd=folder, env=environment(), check=True)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_works_as_typed(page, new_system):
    build_package()
    system, script, source = new_system(), "".join(script_of(page.read_text(), {})), ROOT
    assert script
    if page.parent == ROOT / "docs/start":
        script += AFTERWARDS.get(page.stem, "")
        source = clone(system.folder / "clone")
    else:
        script = PACKAGES + ("" if "hotmesh-supervisor" in script else SERVER) + script
    for port in set(re.findall(r"\b748\d\b", script)):
        script = re.sub(rf"\b{port}\b", free := str(reserved_port()), script)
        script = re.sub(r"^(hotmeshctl init --\w+ (\w+))$",
                        rf"\1; sed -i s/{port}/{free}/ \2/hotmesh.conf", script, flags=re.M)

    shell = system.spawn("bash", "-c", PREAMBLE + script,
                         env=PATH | OFFLINE | {"HOTMESH_SOURCE": str(source)})
    assert shell.wait(8 * PATIENCE) == 0, system.log("spawned.log")


@pytest.mark.parametrize("language", ["node", "python"])
def test_a_getting_started_page_shows_the_files_that_init_writes(language):
    shown = {name: text for name, kind, text
             in BLOCK.findall((ROOT / f"docs/start/{language}.md").read_text())
             if name and kind != "diff"}
    assert shown
    assert shown == {name: (ROOT / "etc/starter" / language / name).read_text() for name in shown}


def test_the_yaml_page_ends_with_the_order_example():
    files, example = {}, (EXAMPLE / "orders.yaml").read_text()
    list(script_of((ROOT / "docs/start/yaml.md").read_text(), files))
    assert files["orders.yaml"] == example[example.index("app:\n"):].replace("'1'", "'5'", 1)
