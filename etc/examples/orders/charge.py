"""A worker that is started once for each task. It declines anything over 500.00."""

import json
import sys

CREDIT_CENTS = 50000

cents = json.load(sys.stdin).get("cents")
if not isinstance(cents, int) or cents <= 0:
    sys.exit("an order needs cents and a quantity, both whole numbers above 0")
if cents > CREDIT_CENTS:
    print(json.dumps({"error": {"code": 402, "message": "the card was declined"}}))
    sys.exit(1)
print(json.dumps({"amount": f"{cents // 100}.{cents % 100:02}"}))
