#!/usr/bin/env python3
"""Protocol "lines", one task after another: read a line, write a line, and flush it."""

import json
import sys


def main() -> None:
    for line in sys.stdin:
        task = json.loads(line)
        text = task["data"].get("text")
        if isinstance(text, str):
            reply = {"id": task["id"], "data": {"words": len(text.split())}}
        else:
            reply = {"id": task["id"], "error": {"code": 400, "message": "text is missing"}}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
