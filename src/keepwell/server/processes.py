"""Runs several servers on one socket, since a Python process uses little more than one core."""

import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from keepwell.errors import ConfigError, KeepwellError

log = logging.getLogger(__name__)

# Serves until it is signalled, and calls its argument once it is ready. It is pickled.
Serve = Callable[[Callable[[], None]], None]
_SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"
_NAME = "keepwell-worker"
# A fork would copy the parent's threads' locks and its connections to the database.
_SPAWN = multiprocessing.get_context("spawn")


def is_worker() -> bool:
    return multiprocessing.current_process().name == _NAME


class Workers:
    """Replaces a worker that dies, and stops them all if one cannot start."""

    def __init__(self, serve: Serve, count: int) -> None:
        self._serve, self._count = serve, count
        self._running: dict[BaseProcess, Connection] = {}
        self._stopping = False
        self._woken, self._wake = _SPAWN.Pipe()

    def run(self, listener: socket.socket, on_ready: Callable[[], None]) -> None:
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, self._stop)
        with tempfile.TemporaryDirectory(prefix="keepwell-metrics-") as folder:
            os.environ[_SHARED_METRICS] = folder
            try:
                self._start(self._count)
                if not self._stopping:
                    on_ready()
                while not self._stopping:
                    self._replace_the_dead()
            finally:
                self._stop()
                listener.close()
                for process in self._running:
                    process.join()

    def _start(self, count: int) -> None:
        lines = []
        for _ in range(count):
            ours, theirs = _SPAWN.Pipe()
            process = _SPAWN.Process(target=_work, name=_NAME, args=(self._serve, theirs))
            process.start()
            theirs.close()
            self._running[process] = ours
            lines.append(ours)
        for line in lines:
            try:
                problem = line.recv()
            except (EOFError, OSError):
                problem = "A worker ended as it started. Run without --workers to see why."
            if problem and not self._stopping:
                raise ConfigError(problem)

    def _replace_the_dead(self) -> None:
        from prometheus_client.multiprocess import mark_process_dead

        ended = wait([self._woken, *(each.sentinel for each in self._running)])
        for process in [each for each in self._running if each.sentinel in ended]:
            process.join()
            self._running.pop(process).close()
            mark_process_dead(process.pid)  # type: ignore[no-untyped-call]
            if not self._stopping:
                log.error("worker_died", extra={"pid": process.pid, "exit_code": process.exitcode})
                self._start(1)

    def _stop(self, *_: Any) -> None:
        self._stopping = True
        for line in [self._wake, *self._running.values()]:
            with suppress(OSError):
                line.send(None)


def _work(serve: Serve, line: Connection) -> None:
    def stop_with_the_parent() -> None:
        """It writes to the line to stop us, and the line closes if it is killed."""
        wait([line])
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=stop_with_the_parent, daemon=True).start()
    try:
        serve(lambda: line.send(None))
    except KeepwellError as error:
        line.send(str(error))
        sys.exit(1)
    except KeyboardInterrupt:
        pass
    finally:
        if (parent := multiprocessing.parent_process()) and not parent.is_alive():
            _leave_shared_metrics()


def _leave_shared_metrics() -> None:
    """A killed parent cannot remove their folder, so the last worker to end does."""
    from prometheus_client.multiprocess import mark_process_dead

    mark_process_dead(os.getpid())  # type: ignore[no-untyped-call]
    folder = Path(os.environ[_SHARED_METRICS])
    if not any(folder.glob("gauge_live*")):
        shutil.rmtree(folder, ignore_errors=True)
