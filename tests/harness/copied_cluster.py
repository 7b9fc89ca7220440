"""A system whose embedded Postgres starts from a copy of an empty cluster, to save initdb."""

import atexit
import re
import subprocess
from functools import cache
from pathlib import Path

from escalation_jobs import sql
from harness import System

EMBEDDED = re.compile(r"postgres = \{( enabled = true; )?\};")


@cache
def _template() -> Path:
    """The folder of a stopped system, whose database has been made anew."""
    system = System("postgres = {};")
    atexit.register(system.close)
    system.start()
    for role in ("escalation-gateway", "archiver"):
        system.ok("scale", role, 0)
    sql(system, "\\connect template1\n"
                "DROP DATABASE postgres WITH (FORCE); CREATE DATABASE postgres;")
    system.stop()
    return system.folder


class CopiedClusterSystem(System):
    def start(self, wait: bool = True, env: dict[str, str] | None = None) -> System:
        config = self.conf.read_text()
        if (EMBEDDED.search(config) and 'data_dir = "data"' in config
                and not (self.folder / "data").exists()):
            subprocess.run(["cp", "-a", "--parents", "data/postgres/data", self.folder],
                           cwd=_template(), check=True)
        return super().start(wait, env)
