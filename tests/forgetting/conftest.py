import pytest

from keepwell.forgetting import purging


@pytest.fixture(autouse=True)
def patient_with_readers(monkeypatch):
    """On a busy machine, upkeep can stall in a read for longer than a forget waits to empty the log."""
    monkeypatch.setattr(purging, "_BRIEFLY", 120.0)
