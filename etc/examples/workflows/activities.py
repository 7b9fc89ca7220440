"""The order's activities: an ordinary worker, which declines a total over 5,000."""

import json
import sys

for line in sys.stdin:
    task = json.loads(line)
    topic, total = task["metadata"]["topic"], task["data"]["total"]
    print(f"{topic} for {task['metadata']['jid']}", file=sys.stderr)
    if topic == "charge" and total > 5000:
        reply = {"error": {"code": 598, "message": "the card was declined"}}  # 598: do not retry
    else:
        reply = {"data": {"done": topic, "total": total}}
    print(json.dumps({"id": task["id"], **reply}), flush=True)
