"""An agent and browsers in one process, so that both ends of a delay are read from one clock.

They use asyncio and raw sockets to leave as much of the machine as they can to the gateway.
"""

import asyncio
import json
import re
import statistics
import time
from urllib.parse import urlsplit

from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from tests.bench.measure import heading, ms, percentile, resident_mb, row
from tests.support.gateway import gateway_process, question
from tests.support.programs import free_port

_STAMP = re.compile(rb"@(\d+\.\d+);")
_REPLIES = {
    "initialize": {"protocolVersion": 1, "agentCapabilities": {"mcpCapabilities": {"http": True}}},
    "session/new": {"sessionId": "s"},
    "session/prompt": {"stopReason": "end_turn"},
}
_CHUNK = (
    '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":'
    '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"@%.6f;"}}}}'
)


class Load:
    def __init__(self, url):
        self.address = urlsplit(url)
        self.to_prompt, self.delays = [], []

    async def agent(self, socket):
        """A prompt is: when it was asked, how many chunks to send, and the pause between them."""
        try:
            async for frame in socket:
                message = json.loads(frame)
                if message["method"] == "session/prompt":
                    asked_at, count, pause = json.loads(message["params"]["prompt"][-1]["text"])
                    self.to_prompt.append(time.perf_counter() - asked_at)
                    started = time.perf_counter()
                    for number in range(count):
                        if pause or number % 100 == 0:
                            await asyncio.sleep(started + (number + 1) * pause - time.perf_counter())
                        await socket.send(_CHUNK % time.perf_counter())
                await socket.send(
                    json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": _REPLIES[message["method"]]})
                )
        except ConnectionClosed:
            pass

    async def browser(self, count, pause, start_after=0, history=()):
        await asyncio.sleep(start_after)
        reader, writer = await asyncio.open_connection(self.address.hostname, self.address.port)
        body = question("ORDERS")
        body = json.dumps({**body, "messages": [*history, *body["messages"]]})
        body = body.replace("ORDERS", json.dumps([time.perf_counter(), count, pause]))
        head = f"host: localhost\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
        writer.write(f"POST /api/ai/chat HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        unread = b""
        while not unread.endswith(b"\r\n0\r\n\r\n") and (data := await reader.read(2**20)):
            now, unread = time.perf_counter(), unread + data
            self.delays += [now - float(stamp) for stamp in _STAMP.findall(unread)]
            unread = unread.rpartition(b";")[2]
        writer.close()
        assert b"RUN_FINISHED" in unread, unread

    async def run(self, browsers):
        self.to_prompt, self.delays = [], []
        await asyncio.gather(*browsers)


async def _measure():
    port = free_port()
    with gateway_process(ai={"agent_url": f"ws://127.0.0.1:{port}"}) as gateway:
        load = Load(gateway.url)
        async with serve(load.agent, "127.0.0.1", port, compression=None, ping_interval=None, backlog=1024):
            await load.run(load.browser(5, 0.005, number * 0.06) for number in range(100))
            to_prompt, per_chunk = statistics.median(load.to_prompt), statistics.median(load.delays)
            row("Request to the agent's prompt, median", "100 turns", "", to_prompt * 1000, at_most=15, unit=" ms")
            row("A chunk to the browser, median", "500 chunks", "", per_chunk * 1000, at_most=2, unit=" ms")

            started = time.perf_counter()
            await load.run([load.browser(50_000, 0)])
            rate = len(load.delays) / (time.perf_counter() - started)
            row("Chunks on one stream", f"{len(load.delays):,} of 50,000", "", rate, at_least=10_000, unit="/s")

            took = {}
            for messages in (350, 3500):
                history = [{"role": "assistant", "content": "x" * 2000}] * messages
                await load.run(load.browser(0, 0, number * 0.3, history) for number in range(7))
                took[messages] = statistics.median(load.to_prompt)
            row(
                "Request to the prompt, 7 MB of history",
                ms(took[3500]),
                f"{ms(took[350])} at 0.7 MB",
                took[3500] / took[350],
            )

            async def resident_at_peak():
                await asyncio.sleep(19)
                sizes.append(resident_mb(gateway))

            sizes = []
            await load.run([resident_at_peak(), *(load.browser(200, 0.1, number / 99) for number in range(500))])
            work = "500 turns of 10 chunks a second, for 20 s, opened over 5 s"
            row(f"{work}: lost", f"{len(load.delays):,} arrived", "", 100_000 - len(load.delays), at_most=0, unit="")
            delay = percentile(load.delays, 0.99)
            row(
                "The same: p99 delay",
                f"median {ms(statistics.median(load.delays))}",
                "",
                delay * 1000,
                at_most=100,
                unit=" ms",
            )
            row("The same: resident", "", "", sizes[0], at_most=250, unit=" MB")


def chat(_):
    heading("Chat")
    asyncio.run(_measure())
