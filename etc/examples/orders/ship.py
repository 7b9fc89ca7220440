"""A worker that stays running: it reads a task a line, and answers each by its id."""

import json
import sys
import zlib

for line in sys.stdin:
    task = json.loads(line)
    tracking = f"PKG-{zlib.crc32(task['data']['order'].encode()):08X}"
    print(json.dumps({"id": task["id"], "data": {"tracking": tracking}}), flush=True)
