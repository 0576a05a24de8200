"""The floor of our stack: the mcp SDK on hypercorn, as they come, with one constant tool.

Arguments: the port, and optionally `stateful`.
"""

import sys

import mcp_types as types
import trio
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response

from tests.support.servers import serving

RESULT = {"services": ["shop"], "total_count": 1, "truncated": False}


async def list_tools(context, params):
    return types.ListToolsResult(tools=[types.Tool(name="get_services", input_schema={"type": "object"})])


async def call_tool(context, params):
    return types.CallToolResult(content=[types.TextContent(type="text", text=str(RESULT))], structured_content=RESULT)


async def main():
    server = Server("floor", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda _: None)
    manager = StreamableHTTPSessionManager(server, stateless="stateful" not in sys.argv, json_response=True)

    async def application(scope, receive, send):
        is_refused = "stateful" in sys.argv and (b"mcp-protocol-version", b"2026-07-28") in scope["headers"]
        await (Response(status_code=400) if is_refused else manager.handle_request)(scope, receive, send)

    async with manager.run(), serving(application, int(sys.argv[1])):
        await trio.sleep_forever()


if __name__ == "__main__":
    trio.run(main)
