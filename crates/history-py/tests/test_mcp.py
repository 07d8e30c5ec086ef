"""`history-cli mcp`, with the protocol's official client."""

import asyncio
import os

from mcp import Client, StdioServerParameters

import history_agent as ha


def test_the_server_offers_one_harmless_tool_that_returns_the_placeholder():
    async def main():
        server = StdioServerParameters(command=os.environ["HISTORY_CLI"], args=["mcp"])
        async with Client(server) as client:
            [tool] = (await client.list_tools()).tools
            return tool, await client.call_tool(tool.name, {"query": "spare key"})

    tool, result = asyncio.run(main())
    assert tool.name == ha.RECALL_NAME and tool.annotations.read_only_hint
    assert tool.input_schema == ha.recall_tool("anthropic")["input_schema"]
    assert [it.text for it in result.content] == [ha.recall_placeholder({"query": "spare key"})]
