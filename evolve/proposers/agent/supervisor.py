"""The process that confines an agent and outlives it, so that none of its children is left.

The first line of standard input is the order. A further byte stops the agent. The end of the input
means that the search has gone, even by `kill -9`, and that nobody else will clear up.
"""

import json
import os
import select
import shutil
import subprocess
import sys
from typing import Any

from evaluators.sandbox import landlock, linux
from evaluators.sandbox.protocol import Policy
from evaluators.sandbox.tree import Tree

NOT_STARTED, STOPPED = 127, 124


def main() -> int:
    """Returns the agent's exit code."""
    order = json.loads(sys.stdin.buffer.readline())
    policy = Policy(**order["policy"])
    if sys.platform == "linux":
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    tree = Tree(policy, grouped=False, resident=0)
    try:
        agent = _start(order, policy)
    except (OSError, subprocess.SubprocessError) as error:
        print(f"cannot start {order['words'][0]}: {error}", file=sys.stderr)
        return NOT_STARTED
    tree.add(agent.pid, 0)
    while not (ended := tree.reap()) and not select.select([0], [], [], 0.02)[0]:
        pass
    tree.kill()
    if not ended and not os.read(0, 1):
        shutil.rmtree(order["base"], ignore_errors=True)
    return ended[0][1] if ended else STOPPED


def _start(order: dict[str, Any], policy: Policy) -> "subprocess.Popen[bytes]":
    abi = order["landlock"]
    ruleset = landlock.Ruleset(abi, policy, order["writable"], own_proc=False) if abi else None

    def confine() -> None:
        if ruleset:
            linux.drop_capabilities()
            ruleset.adopt()

    with open(order["prompt"], "rb") as prompt:
        return subprocess.Popen(
            order["words"],
            stdin=prompt,
            cwd=order["folder"],
            env=order["variables"],
            process_group=0,
            preexec_fn=confine,
        )


if __name__ == "__main__":
    sys.exit(main())
