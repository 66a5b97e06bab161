"""Prometheus metrics for one server. No label holds a user's id or text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.multiprocess import MultiProcessCollector

from keepwell.assistant import Assistant
from keepwell.records import Reply
from keepwell.server.processes import is_worker

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        # Its own, since a process may hold several apps, and its host's metrics are not ours to show.
        registry = self.registry = CollectorRegistry()
        ProcessCollector(namespace="keepwell", registry=registry)
        if is_worker():
            # A scrape reaches any one of them, so each reports the sum.
            self.registry = CollectorRegistry()
            MultiProcessCollector(self.registry)  # type: ignore[no-untyped-call]

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"keepwell_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(f"keepwell_{name}", meaning, labels, registry=registry, buckets=_SECONDS)

        self._requests = counter("requests", "HTTP requests.", "method", "route", "status")
        self._request_seconds = histogram("request_seconds", "Time to the end of the response.", "route")
        self._turns = counter("turns", "Turns, by outcome: answered, waiting or an error's code.", "outcome")
        self._turn_seconds = histogram("turn_seconds", "Time that a turn took.")
        self._tokens = counter("tokens", "Model tokens of finished turns. Cached ones are input too.", "kind")
        self._tool_calls = counter("tool_calls", "Tool calls that ended.", "tool", "outcome")
        self.running_turns = Gauge(
            "keepwell_running_turns",
            "Turns that are running now.",
            registry=registry,
            multiprocess_mode="livesum",
        )

    def count_request(self, method: str, route: str | None, status: int | None, seconds: float) -> None:
        self._requests.labels(
            method if method in _METHODS else "other", route or "other", status or 499
        ).inc()
        self._request_seconds.labels(route or "other").observe(seconds)

    def count_turn(self, outcome: str, seconds: float) -> None:
        self._turns.labels(outcome).inc()
        self._turn_seconds.observe(seconds)

    def count_work(self, reply: Reply) -> None:
        for kind in ("input", "output", "cached"):
            self._tokens.labels(kind).inc(getattr(reply.usage, f"{kind}_tokens"))
        for call in reply.tool_calls:
            if call.result is not None:
                # A model can make up a tool's name, out of anything that it has read.
                name = call.name if any(tool.name == call.name for tool in self._assistant.tools) else "other"
                self._tool_calls.labels(name, "failed" if call.failed else "done").inc()
