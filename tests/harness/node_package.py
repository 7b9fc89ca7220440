"""The Node package in worker/node, for the system tests, the chaos run and the benchmarks."""

import fcntl
import subprocess
from functools import cache

from harness import PATIENCE, ROOT, System, environment
from http_worker import variables_of
from web import Api

PACKAGE = ROOT / "worker/node"


@cache
def build_package() -> None:
    """Installs its npm packages and compiles it, unless that is done. Other tests may do so too."""
    with (PACKAGE / "package.json").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (PACKAGE / "node_modules/.bin/tsc").exists():
            subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=PACKAGE, check=True)
        built = PACKAGE / "dist/index.js"
        if not built.exists() or any(source.stat().st_mtime > built.stat().st_mtime
                                     for source in PACKAGE.glob("src/**/*.ts")):
            subprocess.run([PACKAGE / "node_modules/.bin/tsc"], cwd=PACKAGE, check=True)


def connection_of(system: System) -> dict[str, str]:
    """The variables that lead the package to the system, with the admin's token."""
    return variables_of(Api.of(system))


def node(*words: object, env: dict[str, str] | None = None) -> "subprocess.CompletedProcess[str]":
    """Runs Node in the package's folder, where `require('hotmesh')` finds the package."""
    build_package()
    done = subprocess.run(["node", *map(str, words)], cwd=PACKAGE, env=environment(env or {}),
                          capture_output=True, text=True, timeout=4 * PATIENCE, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done
