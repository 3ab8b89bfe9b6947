"""Keeps a balance for each account, which is a conversation group. Run it under `parley work`."""

import json
import sys


def write(turn, **answer):
    print(json.dumps({"turn": turn, **answer}), flush=True)


def shared(turn, **command):
    """Runs a command of shared state as part of the turn."""
    write(turn, shared=command)
    return json.loads(sys.stdin.buffer.readline())


def handle(delivery):
    turn, message = delivery["turn"], delivery["message"]
    if shared(turn, command="TryGetValue", key="frozen/" + delivery["group"])["success"]:
        return {"rollback": {"reason": "the account is frozen", "delay": "1m"}}

    # An exception ends the process. The message comes again, with the error and its traceback as its last failure.
    balance = (delivery["state"] or 0) + message["body"]["cents"]
    if balance < 0:
        error = {"code": 1, "description": "not enough money"}
        return {"ops": [{"op": "end", "handle": message["handle"], "error": error}]}
    return {
        "ops": [
            {"op": "set_state", "value": balance},
            {"op": "send", "handle": message["handle"], "body": {"balance": balance}},
        ]
    }


for line in sys.stdin.buffer:
    delivery = json.loads(line)
    write(delivery["turn"], **handle(delivery))
