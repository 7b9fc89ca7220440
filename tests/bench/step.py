"""A `lines` worker that turns {n, pad} into {n: n + 1, pad}, and answers a whole read at once."""

import json
import os
import sys

rest = b""
while chunk := os.read(0, 1 << 20):
    *lines, rest = (rest + chunk).split(b"\n")
    for task in map(json.loads, lines):
        task["data"]["n"] += 1
        print(json.dumps({"id": task["id"], "data": task["data"]}))
    sys.stdout.flush()
