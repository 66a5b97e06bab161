import asyncio
import sys

from keepwell import read_only
from keepwell.testing import ScriptedModel, call


def test_an_async_tool_runs_on_the_loop_that_awaits_the_turn(open_assistant):
    loops = []

    async def look() -> str:
        """Note the loop."""
        loops.append(asyncio.get_running_loop())
        return "Seen."

    async def pay() -> str:
        """Note the loop, then end the program."""
        loops.append(asyncio.get_running_loop())
        sys.exit(1)

    model = ScriptedModel([call("look"), call("pay"), "Done."])
    sam = open_assistant(model=model, tools=[read_only(look), pay], dry_run=False).user("sam")

    async def application():
        await sam.aapprove((await sam.asend("Go.")).pending[0].id)
        return asyncio.get_running_loop()

    assert loops == [asyncio.run(application())] * 2
    assert sam.actions.list()[0].status == "unknown"
