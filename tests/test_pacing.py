"""The order in which turns compute, and when bulk work rests."""

import threading
from types import SimpleNamespace

import pytest

from keepwell import pacing
from tests.support.checks import eventually


def test_begun_turns_go_first_and_then_users_in_rotation():
    turnstile, order = pacing.Turnstile(places=1, longest_stay=600), []
    turnstile.enter("holder")

    def turn(name, user):
        turnstile.enter(name, user)
        order.append(name)
        turnstile.leave(name)

    threads = []
    for each in [("a1", "ana"), ("a2", "ana"), ("a3", "ana"), ("b1", "ben"), ("begun", None), ("b2", "ben")]:
        threads.append(threading.Thread(target=turn, args=each))
        threads[-1].start()
        eventually(lambda: len(turnstile._line) == len(threads))
    assert order == []
    turnstile.leave("holder")
    for thread in threads:
        thread.join()
    assert order == ["begun", "a1", "b1", "a2", "b2", "a3"]
    assert not turnstile._last_rounds and not turnstile._inside


def test_a_turn_that_never_leaves_loses_its_place():
    turnstile = pacing.Turnstile(places=1, longest_stay=0.01)
    turnstile.enter("stuck in a middleware")
    turnstile.enter("next", "sam")
    assert list(turnstile._inside) == ["next"]
    assert turnstile.leave("stuck in a middleware") and not turnstile.leave("stuck in a middleware")


def test_the_more_have_overstayed_the_longer_a_stay_may_be(clock):
    turnstile = pacing.Turnstile(places=1, longest_stay=0.1)
    for number in range(31):
        clock.now += 60
        turnstile.enter(number)
    assert turnstile._time_to_wait() == pytest.approx(1)


def test_a_process_is_saturated_only_while_ten_turns_queue(monkeypatch):
    turnstile = pacing.Turnstile(places=1, longest_stay=600)
    monkeypatch.setattr(pacing, "_turnstile", turnstile)

    def turn():
        with pacing.computing("sam"):
            pass

    turnstile.enter("holder")
    turns = [threading.Thread(target=turn, daemon=True) for _ in range(10)]
    for waiting, each in enumerate(turns, 1):
        assert not pacing.is_saturated()
        each.start()
        eventually(lambda waiting=waiting: turnstile.in_line == waiting)
    assert pacing.is_saturated()
    turnstile.leave("holder")
    for each in turns:
        each.join()
    assert not pacing.is_saturated()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, cpu=0.0, rests=[])
    time = SimpleNamespace(
        monotonic=lambda: clock.now, process_time=lambda: clock.cpu, sleep=clock.rests.append
    )
    monkeypatch.setattr(pacing, "time", time)
    monkeypatch.setattr(pacing, "_latest", [("", 0.0), ("", 0.0)])
    monkeypatch.setattr(pacing, "_turnstile", pacing.Turnstile())
    return clock


def test_bulk_work_rests_only_for_others_and_never_inside_a_transaction(clock):
    def work(seconds=0.5, cpu=0.5):
        clock.now, clock.cpu = clock.now + seconds, clock.cpu + cpu
        pacing.give_way()
        return clock.rests.pop() if clock.rests else 0

    def turn(user):
        with pacing.computing(user):
            pass

    with pacing.paced(pacing.Bulk("sam")):
        turn("sam")
        assert work() == 0
        turn("ana")
        turn("sam")
        assert work() == 2
        assert work(seconds=1, cpu=0) == 0
        pacing.bulk.get().restart()
        with pacing.writing():
            assert work() == 0
        assert work(seconds=10) == 0
    turn("ana")
    assert work() == 0


def test_planning_a_forget_can_rest_between_messages(open_assistant, monkeypatch):
    sam, chances = open_assistant().user("sam"), []
    fact = sam.memory.save("Paddles a kayak")

    def count(messages):
        sam.threads.load([{"role": "user", "content": "The tide is out."}] * messages)
        chances.clear()
        sam.memory.forget(fact.id, preview=True)
        return len(chances)

    monkeypatch.setattr(pacing, "give_way", lambda: chances.append(1))
    assert count(1) < 200 < count(200)
