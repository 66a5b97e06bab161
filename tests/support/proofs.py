"""What the crash and race proofs share, and what their child processes run."""

import multiprocessing
import os
import signal
import threading
import time
from contextlib import nullcontext
from itertools import count

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from sqlalchemy import Engine, event

from keepwell import Assistant, KeepwellError
from keepwell.testing import ScriptedModel, call
from keepwell.threads.leases import Leases

PATIENCE = 120

# Real processes, forked from one that has already paid for the imports.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [__name__, "keepwell.turn.runner", "keepwell.tools.builtin.smtp", "email_validator", "psycopg", "pytest"]
)


def mailing_model(before=lambda: None):
    """Answers "Send a b" with one message for each word, and anything else with "Right."."""

    def answer(messages):
        before()
        verb, *bodies = messages[-1].text.split()
        if isinstance(messages[-1], HumanMessage) and verb == "Send":
            return [call("send_message", to="ana@example.com", body=body) for body in bodies]
        return "Right."

    return ScriptedModel(answer)


def bodies(server):
    return [message.get_content().strip() for message in server.messages]


def assert_every_call_answered(messages):
    """What providers demand: each call has one result, straight after it, and no result stands alone."""
    waiting = []
    for message in messages:
        if isinstance(message, ToolMessage):
            assert message.tool_call_id in waiting, messages
            waiting.remove(message.tool_call_id)
            continue
        assert not waiting, messages
        if isinstance(message, AIMessage):
            waiting = [each["id"] for each in message.tool_calls]
    assert not waiting, messages


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Steps(AgentMiddleware):
    """An ordinary user's middleware, which says how far the turn has come."""

    def __init__(self, reach):
        self.reach = reach

    def wrap_tool_call(self, request, handler):
        self.reach("before the gate")
        result = handler(request)
        self.reach("after the gate")
        return result

    def after_model(self, state, runtime):
        self.reach("after the model")

    def after_agent(self, state, runtime):
        self.reach("after the agent")


def act_until(step, settings, user, verb, *args, sign=signal.SIGKILL, **keywords):
    """Calls a method of the user, and signals itself at `step`: a name, or the number of a commit."""

    # Stopped inside a heartbeat's transaction, this process would keep the database locked.
    beating, renew = threading.Lock(), Leases._renew

    def renew_between_stops(*args):
        with beating:
            return renew(*args)

    def reach(here):
        if here == step:
            with beating if sign == signal.SIGSTOP else nullcontext():
                os.kill(os.getpid(), sign)

    Leases._renew = renew_between_stops
    with Assistant(
        model=mailing_model(lambda: reach("in the model")),
        middleware=[Steps(reach)],
        on_pending=lambda action: reach("in on_pending"),
        threads={"lease_seconds": 1},
        **settings,
    ) as assistant:
        commits = count(1)
        event.listen(Engine, "commit", lambda connection: reach(next(commits)))
        outcome(getattr(assistant.user(user), verb), *args, **keywords)
        reach("after the reply")


def outcome(decide, *args, **keywords):
    try:
        decide(*args, **keywords)
    except KeepwellError as error:
        return type(error).__name__
    return "won"


def method_of(assistant, name):
    """ "approve" is sam's, and "fay.approve" is fay's."""
    user, _, verb = name.rpartition(".")
    return getattr(assistant.user(user or "sam"), verb)


def race(settings, barrier, pipe):
    """Makes each call that arrives on the pipe, at the same moment as its rivals."""
    with Assistant(model=mailing_model(), **settings) as assistant:
        assistant.start()
        for method, *args in iter(pipe.recv, None):
            barrier.wait(PATIENCE)
            pipe.send(outcome(method_of(assistant, method), *args))
