"""A stdio ACP agent for the bridge's tests. It notes each start in the file that it is given, and obeys the prompt."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say(text):
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(method="session/update", params={"sessionId": "s", "update": update})


def obey(request, order, opened):
    if order in ("linger", "die"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Its own child inherits this.
        say(str(subprocess.Popen(["sleep", "600"]).pid))
    if order == "die":
        print(f"fatal: {os.environ.get('AGENT_KEY')} at {opened['mcpServers'][0]['url']}", file=sys.stderr, flush=True)
        os._exit(3)
    elif order.startswith("ask "):
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
        call = {"toolCallId": "c", **json.loads(order.removeprefix("ask "))}
        send(id=0, method="session/request_permission", params={"sessionId": "s", "toolCall": call, "options": options})
        say(json.loads(next(sys.stdin))["result"]["outcome"]["optionId"])
        send(id=request["id"], result={"stopReason": "end_turn"})
    elif order == "fail":
        send(id=request["id"], error={"code": -32603, "message": "Internal error", "data": {"details": "no login"}})
    elif order != "linger":
        here = {"cwd": str(Path.cwd()), "files": list(map(str, Path().iterdir())), "env": dict(os.environ)}
        say(json.dumps({"pid": os.getpid(), "opened": opened, "order": order, **here}))
        send(id=request["id"], result={"stopReason": "end_turn"})


def main():
    with Path(sys.argv[1]).open("a") as starts:
        print(os.getpid(), file=starts)
    print("A banner that is no frame.", flush=True)
    opened = {}
    for request in map(json.loads, sys.stdin):
        match request["method"]:
            case "initialize":
                about = {"agentCapabilities": {"mcpCapabilities": {"http": True}}, "agentInfo": {"name": "stand-in"}}
                send(id=request["id"], result={"protocolVersion": 1, **about})
            case "session/new":
                opened = request["params"]
                send(id=request["id"], result={"sessionId": "s"})
            case "session/prompt":
                obey(request, request["params"]["prompt"][-1]["text"], opened)


if __name__ == "__main__":
    main()
