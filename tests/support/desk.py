"""An assistant whose refunds over 500 go to finance."""

from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage

from keepwell import idempotency_key
from keepwell.testing import ScriptedModel, call

FINANCE = {"tool": "refund", "when": {"amount": {"gt": 500}}, "approvers": ["group:finance"]}


def answer(messages):
    """Proposes a refund for "Refund 600 for a chair", and else answers in words."""
    asked = messages[-1].text.splitlines()[-1].split() if isinstance(messages[-1], HumanMessage) else []
    if asked[:1] == ["Refund"]:
        return [call("refund", amount=int(asked[1]), why=" ".join(asked[2:]))]
    return "Noted."


class Desk:
    def __init__(self, open_assistant):
        self._open = open_assistant
        self.paid, self.contexts, self.fault = [], [], lambda: None
        self.model = ScriptedModel(answer)

    def refund(self, amount: int, why: str, runtime: ToolRuntime) -> str:
        """Pay money back."""
        self.paid.append(amount)
        self.contexts.append((runtime.context, idempotency_key()))
        self.fault()
        return f"Paid {amount}."

    def open(self, *rules, **options):
        defaults = {"model": self.model, "tools": [self.refund], "dry_run": False}
        self.assistant = self._open(**defaults | {"approvals": list(rules or [FINANCE])} | options)
        self.sam = self.assistant.user("sam")
        self.fay, self.finn = (self.assistant.user(name, groups=["finance"]) for name in ("fay", "finn"))
        return self

    def submit(self, text="Refund 600 for a chair", user=None, thread="chat", **keywords):
        user = user or self.sam
        [action] = user.send(text, thread).pending
        user.approve(action.id, **keywords)
        return action.id

    def status(self, id):
        return self.assistant.admin.action(id).status

    def told(self):
        """All that the model was given in its last call."""
        return "\n".join(message.text for message in self.model.requests[-1])
