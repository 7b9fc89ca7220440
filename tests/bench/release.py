"""Release 0.1.0 as a contender. Its programs are built from this repository's history."""

import json
import os
import subprocess
import sys

from competitors import HOME
from harness import ROOT
from measure import HERE, Figures, Settings

NAME, COMMIT = "0.1.0", "a33fc30e582874791483908ddcf8cc3dc7e9a05e"
SOURCE = HOME / NAME


def install() -> None:
    if (SOURCE / ".build/tests/bench/worker").exists():
        return
    SOURCE.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=SOURCE, check=True)
    subprocess.run(["bash", "-ec", ". etc/setup.sh; build .build"], cwd=SOURCE, stdout=sys.stderr,
                   check=True)


class Release:
    workloads = ("chain3", "escalations", "claims")
    fsyncs = ("everysec", "always")

    def measure(self, workload: str, args: Settings) -> Figures:
        """Runs today's workload on the release's programs."""
        row = json.loads(subprocess.check_output(
            [sys.executable, HERE / "run", workload, "--json", "--fsync", args.fsync, "--seconds",
             str(args.seconds), *(["--engines", str(args.engines)] if args.engines else [])],
            env={**os.environ, "HOTMESH_BIN": str(SOURCE / ".build")}))
        return {name: row[name] for name in row["spread"]}
