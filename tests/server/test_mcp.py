import asyncio
import os
import sys

import pytest
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.exceptions import ToolError

TOOLS = {"save_memory", "search_memory", "forget_memory", "search_conversations", "search_docs"}


async def found(client, tool, query):
    result = await client.call_tool(tool, {"query": query})
    return [item["text"] for item in result.structured_content["result"]]


def test_each_token_gets_its_own_users_tools_under_the_policy(serve, tmp_path):
    server = serve()
    (tmp_path / "pay.md").write_text("# Pay bands\n\nThe top salary band is seven.")
    server.assistant.docs.add(tmp_path / "pay.md", groups=["hr"])
    server.assistant.user("sam").threads.load(
        [{"role": "user", "content": "The fern is repotted"}], thread="t"
    )
    url = f"{server.url}/mcp"

    async def use():
        sams, lenas = server.token("sam", groups=["hr"]), server.token("lena")
        async with Client(url, auth=sams) as sam, Client(f"{url}/", auth=lenas) as lena:
            assert {tool.name for tool in await sam.list_tools()} == TOOLS
            saved = (await sam.call_tool("save_memory", {"fact": "Likes jazz"})).structured_content
            for tool, query in [
                ("search_memory", "jazz"),
                ("search_conversations", "fern"),
                ("search_docs", "salary band"),
            ]:
                assert query in (await found(sam, tool, query))[0]
                assert await found(lena, tool, query) == []
            with pytest.raises(ToolError, match="card"):
                await sam.call_tool("save_memory", {"fact": "My card number is 4111 1111 1111 1111"})
            with pytest.raises(ToolError):
                await lena.call_tool("forget_memory", {"id_or_key": saved["id"]})
            assert await found(sam, "search_memory", "jazz") == ["Likes jazz"]
            await sam.call_tool("forget_memory", {"id_or_key": saved["id"]})

    asyncio.run(use())
    assert server.assistant.user("sam").memory.list() == []


def test_over_stdio_with_a_tool_switched_off(open_assistant, home, tmp_path):
    (tmp_path / "keepwell.toml").write_text('embedder = "none"\ndisabled_tools = ["forget_memory"]')
    args = ["-m", "keepwell", "mcp", "--home", str(home), "--user", "sam"]
    log = tmp_path / "log"

    async def use():
        transport = StdioTransport(sys.executable, args, dict(os.environ), str(tmp_path), False, log)
        async with Client(transport) as client:
            assert {tool.name for tool in await client.list_tools()} == TOOLS - {"forget_memory"}
            await client.call_tool("save_memory", {"fact": "Likes jazz"})
            with pytest.raises(ToolError):
                await client.call_tool("save_memory", {"fact": ["Plays the oboe"]})

    asyncio.run(use())
    assert [memory.text for memory in open_assistant().user("sam").memory.list()] == ["Likes jazz"]
    assert "oboe" not in log.read_text()
