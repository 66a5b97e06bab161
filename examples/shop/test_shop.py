"""The model here is a script. The agent, the gate, the checkpointer and the memory are real."""

import json

import pytest
import shop

from keepwell import Assistant
from keepwell.testing import ScriptedModel, call

ANA = "ana@example.com"


@pytest.fixture
def open_shop(tmp_path, monkeypatch):
    monkeypatch.setattr(shop, "REFUNDS", tmp_path / "refunds.csv")
    options = {"home": tmp_path / "home", "database": "", "embedder": "none"}
    return lambda model: Assistant.from_file(shop.HERE / "keepwell.toml", model=model, **options)


@pytest.mark.parametrize(("typed", "refunds"), [("y", 1), ("n", 0)])
def test_a_refund_is_paid_only_if_it_is_approved(open_shop, monkeypatch, typed, refunds):
    monkeypatch.setattr("builtins.input", lambda _: typed)
    model = ScriptedModel([call("list_orders"), call("refund", order="A17", amount=180), "Done."])
    with open_shop(model) as assistant:
        shop.answer(assistant, ANA, "1", "My tent arrived torn. Please refund it.")
    shop.REFUNDS.touch()
    assert len(shop.REFUNDS.read_text().splitlines()) == refunds


def test_a_large_refund_waits_for_finance_across_restarts(open_shop, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")
    with open_shop(ScriptedModel([call("refund", order="A18", amount=640)])) as assistant:
        assert "Finance must approve" in shop.answer(assistant, ANA, "1", "Refund the kayak.")
    with open_shop(ScriptedModel([])) as assistant:
        fay = assistant.user("fay", groups=["finance"])
        fay.approve(fay.actions.inbox()[0].id)
    assert not shop.REFUNDS.exists()
    with open_shop(ScriptedModel([lambda messages: messages[-1].text])) as assistant:
        assert shop.answer(assistant, ANA, "1", None) == "Refunded 640 euros for the kayak."


def test_a_phone_number_follows_one_customer_until_they_have_it_forgotten(open_shop):
    saving = call("save_memory", fact="Text them on 07700 900123", key="contact")
    model = ScriptedModel(
        [saving, "Noted.", "Sorry.", "Sorry.", call("forget_memory", id_or_key="contact"), "Gone."]
    )
    with open_shop(model) as assistant:
        shop.answer(assistant, ANA, "1", "Please text me on 07700 900123.")
        for customer in (ANA, "ben@example.com"):
            shop.answer(assistant, customer, "2", "My order is late.")
            assert ("900123" in str(model.requests[-1])) == (customer == ANA)

        shop.answer(assistant, ANA, "3", "Forget how to reach me.")
        first_ticket = {"configurable": {"thread_id": "1", "customer": ANA}}
        assert "900123" not in str(list(shop.build_agent(assistant).get_state_history(first_ticket)))
        assert "900123" not in json.dumps(assistant.user(ANA).export())
