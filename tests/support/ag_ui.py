"""The real AG-UI client as the judge of our streams."""

import json
from pathlib import Path

import pytest
import trio

from tests.support.programs import tool

in_both_clients = pytest.mark.parametrize("ag_ui_client", ["ag-ui-client-0", "ag-ui-client-1"], ids=["0.0.54", "1.x"])


async def judge(package, runs):
    command = [
        tool("conda/bin/node"),
        Path(__file__).with_name("ag_ui_judge.cjs"),
        tool(f"node/node_modules/{package}"),
    ]
    return json.loads((await trio.run_process(command, stdin=json.dumps(runs).encode(), capture_stdout=True)).stdout)
