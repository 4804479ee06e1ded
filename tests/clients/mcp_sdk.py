"""Lists and calls the five dispatch tools through the official MCP SDK. The arguments are the server's command."""

import asyncio
import re
import sys
from typing import Any

from mcp import Client, StdioServerParameters


async def main() -> None:
    async with Client(StdioServerParameters(command=sys.argv[1], args=sys.argv[2:])) as client:

        async def call(tool: str, **arguments: Any) -> str:
            result = await client.call_tool(tool, arguments)
            text: str = result.content[0].text
            assert not result.is_error, text
            return text

        def job(text: str) -> str:
            return str(re.findall(r"jobId: (\S+)", text)[0])

        tools = (await client.list_tools()).tools
        assert all(tool.input_schema["additionalProperties"] is False for tool in tools), tools
        print(*sorted(tool.name for tool in tools))
        print(await call("dispatch_lanes"))
        print(await call("dispatch_result", jobId=job(await call("dispatch", task="Hello", mode="answer"))))
        slow = job(await call("dispatch", task="Wait", lane="slow", waitMs=0))
        print(await call("dispatch_status", jobId=slow))
        print(await call("dispatch_cancel", jobId=slow))


asyncio.run(main())
