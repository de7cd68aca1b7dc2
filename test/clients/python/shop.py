"""What the Python clients share: the shop's tools, and the exchange with the suite."""

import json
import sys
import traceback
from pathlib import Path

INSTRUCTIONS = "You look after a shop's orders."
ran = []


def get_order(order: str) -> dict:
    """Looks up an order.

    Args:
        order: The order's number.
    """
    ran.append(f"get_order {order}")
    if order != "A1":
        raise LookupError(f"There is no order {order}.")
    return {"order": order, "refundable": True, "coupon": None, "item": "Baker's dozen"}


def refund(order: str, reason: str) -> str:
    """Refunds an order.

    Args:
        order: The order's number.
        reason: Why it is refunded.
    """
    ran.append(f"refund {order}")
    return "Refunded."


FUNCTIONS = {"get_order": get_order, "refund": refund}
SPECS = json.loads((Path(__file__).parent / "../shop/tools.json").read_text(encoding="utf-8"))


def run_call(name: str, arguments: str) -> str:
    return json.dumps(FUNCTIONS[name](**json.loads(arguments)))


def serve(*jobs):
    """Reads a job from each line of input, and writes a line with its answers and the calls that it ran."""
    output, sys.stdout = sys.stdout, sys.stderr  # Some clients print their progress.
    for line in sys.stdin:
        request = json.loads(line)
        job = next(job for job in jobs if job.__name__ == request["job"])
        ran.clear()
        try:
            outcome = {"answers": list(job(request["turns"], request["stream"])), "ran": ran}
        except Exception:
            outcome = {"error": traceback.format_exc()}
        print(json.dumps(outcome), file=output, flush=True)
