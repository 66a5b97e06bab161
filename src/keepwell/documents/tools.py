"""The `search_docs` tool."""

import threading
from typing import Annotated, Any

from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, tool
from pydantic import Field

from keepwell.caller import caller_of
from keepwell.context import NO_MATCH, READ_ONLY
from keepwell.documents.library import Documents
from keepwell.documents.reports import citation

_NOTHING_FOUND = (
    f"{NO_MATCH} Search once more in other words if there are likelier ones; "
    "otherwise say that you do not know."
)


def search_docs_tool(documents: Documents) -> BaseTool:
    numbering = threading.Lock()

    @tool
    def search_docs(
        query: Annotated[
            str, Field(min_length=1, max_length=2000, description="One question that makes sense alone.")
        ],
        runtime: ToolRuntime[Any, Any],
    ) -> str:
        """Search the organisation's documents: its policies, handbooks, manuals and product facts.

        Use it before you answer anything that they may cover, and name the document in your answer.
        Do not use it for facts about the user, for earlier conversations, for news or for arithmetic.
        """
        caller = caller_of(runtime.context)
        found, sources = documents.search(query, groups=caller.context.groups), caller.sources
        with numbering:
            sources.extend([passage for passage in found if passage not in sources])
        # A number is the passage's place in Reply.sources, so it means one thing through the whole turn.
        blocks = (f"[{sources.index(each) + 1}] {citation(each)}\n{each.text}" for each in found)
        return "\n\n".join(blocks) or _NOTHING_FOUND

    search_docs.metadata = {READ_ONLY: True}
    return search_docs
