"""Calls of the C client, through driver.c."""

import json
import subprocess
from typing import NamedTuple

from harness import Json, System, program

UNAVAILABLE, CONFLICT, NOT_FOUND = 503, 409, 404


class Call(NamedTuple):
    verb: str
    target: str
    option: str = ""
    data: Json = None


def refusal(answer: Json) -> int:
    """The code, or 0."""
    return int(answer.get("refused", 0)) if isinstance(answer, dict) else 0


class Client:
    """For one thread. Its servers must be up when it is made."""

    def __init__(self, host: System) -> None:
        self.process = host.spawn(program("tests/chaos/driver"), host.conf, log="driver.log",
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.one(Call("state", "none"))

    def many(self, calls: list[Call]) -> list[Json]:
        """In order. Keep them to a few hundred: nothing is read until all are written."""
        assert self.process.stdin and self.process.stdout
        text = "".join(f"{call.verb}\t{call.target}\t{call.option}\t{json.dumps(call.data)}\n"
                       for call in calls)
        self.process.stdin.write(text.encode() + b"\n")
        self.process.stdin.flush()
        lines = [self.process.stdout.readline() for _ in calls]
        assert all(lines), "a driver has died"
        return [json.loads(line) for line in lines]

    def one(self, call: Call) -> Json:
        return self.many([call])[0]

    def escalation(self, operation: str, **parameters: Json) -> Json:
        return self.one(Call("escalation", operation, data=parameters))
