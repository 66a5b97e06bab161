"""At the depth `derived`, nothing that is stored or sent afterwards depends on the fact.

One seeded history is lived twice, with a different fact each time. Every model writes a hash of all that it
sees, which no matcher could recognise and which differs as soon as the fact, or anything shaped by it, is in
view.
"""

import hashlib
import operator
import random
import re
from collections import Counter
from typing import Annotated

import pytest
from langchain.agents import AgentState
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command
from sqlalchemy import select

from keepwell import read_only
from keepwell.storage.schema import metadata
from keepwell.testing import ScriptedModel, call
from tests.support.checks import bytes_of, text_of

SECRETS = ("kayak", "cello")
TOPICS = ("plums", "trains", "chess", "gardens", "poems")
TOOLS = ("save_memory", "search_memory", "search_conversations", "send_message", "note", "none")
_CODE = re.compile(r"zq[g-v]{8}")
# Ids and clock times differ between any two runs.
_CHANCE = re.compile(r"[0-9a-f]{6,}|\d+")


def code_of(messages):
    seen = sorted(re.findall(r"\w+", _CHANCE.sub("", text_of(messages))))
    return "zq" + "".join(
        chr(ord("g") + each % 16) for each in hashlib.sha256(str(seen).encode()).digest()[:8]
    )


class Notes(AgentState):
    notes: Annotated[list, operator.add]


def note(text: str, runtime: ToolRuntime) -> Command:
    """Take a note, and read those before it."""
    result = ToolMessage(str(runtime.state.get("notes")), tool_call_id=runtime.tool_call_id)
    return Command(update={"notes": [text], "messages": [result]})


class Life:
    """One user's history. The seed, never what a model sees, decides which tool it calls."""

    def __init__(self, open_assistant, home, seed, secret):
        self.chance, self.secret, self.planned = random.Random(seed), secret, []
        self.models = [
            ScriptedModel(self.answer),
            ScriptedModel(lambda messages: f"Summary {code_of(messages)}."),
        ]
        self.assistant = open_assistant(
            home=home,
            model=self.models[0],
            tools=[read_only(note)],
            state_schema=Notes,
            threads={"summary_model": self.models[1], "summarize_after": 7, "keep": 2},
            # Little is recalled, so that some turns see the fact only through others, and some not at all.
            memory={"budget": 300},
        )
        self.user = self.assistant.user("sam")

    def answer(self, messages):
        code = code_of(messages)
        if not self.planned:
            return f"On {self.topic}: {code}."
        name, args = self.planned.pop()
        args = {key: value.format(code=code) for key, value in args.items()}
        return AIMessage(f"Looking, {code}.", tool_calls=[call(name, **args)])

    def turn(self, said=None, planned=None):
        self.topic = topic = self.chance.choice(TOPICS)
        thread, tool = f"t{self.chance.randrange(5)}", self.chance.choice(TOOLS)
        args = {
            "save_memory": {"fact": f"Thinks {{code}} of {topic}"},
            "search_memory": {"query": topic},
            "search_conversations": {"query": topic},
            "send_message": {"to": "ana@example.com", "body": "See {code}."},
            "note": {"text": "{code}"},
        }
        self.planned = [planned] if planned else [(tool, args[tool])] if tool in args else []
        reply = self.user.send(said or f"I wonder about {topic}.", thread)
        decide = self.chance.choice([self.user.approve, self.user.reject, None])
        if reply.pending and decide:
            decide(reply.pending[0].id)

    def live(self):
        for _ in range(4):
            self.turn()
        self.before = self.stored()
        save = ("save_memory", {"fact": f"Owns a {self.secret}", "key": "own"})
        self.turn(f"I own a {self.secret}.", save)
        for _ in range(12):
            self.turn()
        return self

    def stored(self):
        """Each hash, and the fact, by the table that holds it."""
        with self.assistant._db.read() as connection:
            return Counter(
                (name, found)
                for name, table in metadata.tables.items()
                for row in connection.execute(select(table))
                for found in re.findall("|".join([_CODE.pattern, *SECRETS]), repr(tuple(row)))
            )

    def in_the_files(self):
        held = b"".join(map(bytes_of, self.assistant.settings.home.glob("keepwell.db*")))
        return set(re.findall("|".join([_CODE.pattern, *SECRETS]), held.decode("latin-1")))

    def sent_from_now_on(self):
        for model in self.models:
            model.requests.clear()
        for _ in range(8):
            self.turn()
        return [code_of(request) for model in self.models for request in model.requests]

    def shown(self):
        threads = sorted(each.id for each in self.user.threads.list())
        return [[message.text for message in self.user.threads.messages(each)] for each in threads]


@pytest.mark.parametrize("seed", range(2))
def test_two_histories_that_differ_only_in_the_fact_cannot_be_told_apart(open_assistant, tmp_path, seed):
    one, other = (Life(open_assistant, tmp_path / secret, seed, secret).live() for secret in SECRETS)
    assert one.before == other.before and one.stored() != other.stored()
    early = {code for table, code in one.before if table == "messages"}

    for life in (one, other):
        assert life.user.memory.forget("own", depth="derived").complete

    assert one.stored() == other.stored() and one.shown() == other.shown()
    assert one.in_the_files() == other.in_the_files()
    assert early and early <= {code for _, code in one.stored()}
    assert one.sent_from_now_on() == other.sent_from_now_on()


def test_the_default_depth_leaves_what_that_proof_looks_for(open_assistant, tmp_path):
    one, other = (Life(open_assistant, tmp_path / secret, 0, secret).live() for secret in SECRETS)
    for life in (one, other):
        life.user.memory.forget("own")
    assert one.stored() != other.stored() and one.sent_from_now_on() != other.sent_from_now_on()
