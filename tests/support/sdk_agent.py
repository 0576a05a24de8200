"""An agent on the official ACP SDK and the MCP SDK's client, run as its own process since the first needs asyncio.

It finds the slowest trace of the service that the question ends with, and shows it in the browser.
"""

import sys

import mcp
import uvicorn
from acp import schema
from acp.http.asgi import create_asgi_app


class Investigator:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        capabilities = schema.AgentCapabilities(mcp_capabilities=schema.McpCapabilities(http=True))
        return schema.InitializeResponse(protocol_version=protocol_version, agent_capabilities=capabilities)

    async def new_session(self, cwd, mcp_servers, **_):
        (self.server,) = mcp_servers
        return schema.NewSessionResponse(session_id="only")

    async def prompt(self, session_id, prompt, **_):
        async with mcp.Client(self.server.url) as tools:
            found = await self.call(tools, "search_traces", service_name=prompt[-1].text.split()[-1])
            trace_id = max(found["traces"], key=lambda row: row["duration_us"])["trace_id"]
            path = await self.call(tools, "get_critical_path", trace_id=trace_id)
            await self.call(tools, "open_trace", trace_id=trace_id)
        text = schema.TextContentBlock(type="text", text=f"{path['operations'][0]['service']} in {trace_id}")
        await self.client.session_update(
            session_id, schema.AgentMessageChunk(session_update="agent_message_chunk", content=text)
        )
        return schema.PromptResponse(stop_reason="end_turn")

    async def call(self, tools, name, **arguments):
        started = schema.ToolCallStart(session_update="tool_call", tool_call_id=name, title=name, status="in_progress")
        await self.client.session_update("only", started)
        result = await tools.call_tool(name, arguments)
        ended = schema.ToolCallProgress(session_update="tool_call_update", tool_call_id=name, status="completed")
        await self.client.session_update("only", ended)
        return result.structured_content


if __name__ == "__main__":
    uvicorn.run(create_asgi_app(lambda _: Investigator()), host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
