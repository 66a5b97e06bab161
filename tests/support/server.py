"""A real Keepwell server on loopback, in a thread or in a process of its own."""

import json
import re
import subprocess
import sys
import threading
from contextlib import ExitStack
from functools import cache

import httpx

from keepwell.server.app import create_app
from keepwell.server.listening import address_of, listen
from keepwell.server.run import Server
from keepwell.storage.tokens import Tokens
from tests.support.checks import eventually

PATIENCE = 120


@cache
def _tls():
    """Loading certificates for each client would be most of a test's time."""
    return httpx.create_ssl_context()


def http_client(url, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, verify=_tls(), **options)


class Held:
    """A scripted reply that waits until the test lets it go."""

    def __init__(self, text="Done."):
        self.text, self.reached, self.release = text, threading.Event(), threading.Event()

    def __call__(self, messages):
        self.reached.set()
        assert self.release.wait(PATIENCE)
        return self.text


class RunningServer(ExitStack):
    def __init__(self, assistant, lab=False, listener=None):
        super().__init__()
        self.assistant, self.tokens = assistant, Tokens(assistant._db)
        listener = self.enter_context(listener or listen("127.0.0.1", 0))
        self.url = address_of(listener)
        ready = threading.Event()
        assistant.start()
        self._server = Server(create_app(assistant, lab=lab), ready.set)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self.callback(self.stop)
        assert ready.wait(PATIENCE)

    def token(self, user="sam", **options):
        return self.tokens.create(user, **options)[0]

    def link(self, user="sam"):
        return f"{self.url}/sign-in?code={self.token(user, kind='link')}"

    def client(self, user="sam", **options):
        """Signed in as `user`, or with None, as nobody."""
        client = http_client(self.url, user and self.token(user, **options))
        self.callback(client.close)
        return client

    def count(self, table):
        with self.assistant._db.read() as connection:
            return connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar()

    def stop(self):
        self._server.should_exit = True
        self._thread.join(PATIENCE)


class ServerProcess:
    """`keepwell serve` or `keepwell lab`, as an operator starts it."""

    def __init__(self, folder, *args, **options):
        self._out, self._err = folder / "server.out", folder / "server.err"
        command = [sys.executable, "-m", "keepwell", *map(str, args)]
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(command, stdout=out, stderr=err, cwd=folder, **options)

    def __enter__(self):
        def address():
            assert self.process.poll() is None, self._err.read_text()
            return re.search(r"http://[\d.]+:\d+", self.out)

        self.url = eventually(address)[0]
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def out(self):
        return self._out.read_text()

    @property
    def log(self):
        return [json.loads(line) for line in self._err.read_text().split("\n")[:-1]]
