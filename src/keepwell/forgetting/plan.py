"""What one forget takes. A preview lists it, its job stores it, and the scrub carries it out."""

from typing import NamedTuple

from pydantic import BaseModel

from keepwell.records import Depth

# Stands for a thread's key where text belongs to no thread.
NO_THREAD = ""


class Cut(NamedTuple):
    """Text to take out of a message of the transcript."""

    position: int
    start: int
    text: str
    rule: str


class ThreadPlan(BaseModel):
    # What the thread held when it was planned. Later messages are judged when it is scrubbed.
    length: int = 0
    cuts: list[Cut] = []
    # Sentences outside the transcript, such as a tool's, with the rule that chose each.
    elsewhere: dict[str, str] = {}
    # The first turn that stated the fact, and the first whose model could see it.
    stated_from: int | None = None
    exposed_from: int | None = None
    # What the person chose to keep: sentences, and the positions of turns.
    kept: list[str] = []
    kept_turns: list[int] = []


class Plan(BaseModel):
    depth: Depth = "statements"
    facts: list[str] = []
    topic: str | None = None
    # Sentences that go wherever they were copied to.
    copies: list[str] = []
    # Memories that the person chose to keep. They shield no sentence that the preview listed.
    kept_memories: list[str] = []
    threads: dict[str, ThreadPlan] = {}
