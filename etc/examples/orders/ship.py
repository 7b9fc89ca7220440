"""A worker that stays running: it reads a task a line, and answers each by its id."""

import json
import sys

import books

for line in sys.stdin:
    task = json.loads(line)
    reply = {"id": task["id"]}
    try:
        number = books.enter(task["key"], task["metadata"]["jid"],
                             f"shipped to {task['data']['customer']}")
        reply["data"] = {"tracking": f"PKG-{number:04}"}
    except books.Outage as outage:
        reply["error"] = {"code": 500, "message": str(outage)}
    print(json.dumps(reply), flush=True)
