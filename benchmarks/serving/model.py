"""A loopback model that speaks OpenAI's chat API, and writes at a real model's length and pace."""

import asyncio
import json
import random
import re
from contextlib import suppress
from pathlib import Path

from tests.support.provider_formats import FORMATS
from tests.support.providers import KEY, Say

_SAMPLES = Path(__file__).parents[2] / "src" / "keepwell" / "samples"
WORDS = [word for file in sorted(_SAMPLES.iterdir()) for word in re.findall(r"\b[a-z]+\b", file.read_text())]
_FORMAT = FORMATS["openai"]


def prose(chance: random.Random, tokens: int) -> list[str]:
    """Sentences of English words, a token to an item. No two texts are alike, so none is cached."""
    said: list[str] = []
    while len(said) < tokens:
        start = chance.randrange(len(WORDS) - 20)
        first, *rest = WORDS[start : start + chance.randint(8, 20)]
        said += [f" {first.title()}", *(f" {word}" for word in rest), "."]
    return [*said[: tokens - 1], "."]


def _framed(event) -> bytes:
    data = _FORMAT.frame(event).encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


class Model:
    """A reply starts with the mark of the newest message, or says that the request mixed two users."""

    def __init__(self, tokens: int = 300, tokens_a_second: float = 100, delay: float = 0) -> None:
        self.tokens, self.tokens_a_second, self.delay = tokens, tokens_a_second, delay
        self.may_answer = asyncio.Event()
        self.may_answer.set()
        self.waiting = 0
        self._chance = random.Random(0)
        (opening, word), ending = _FORMAT.events(
            Say("WORD"), {"model": "small-model", "stream_options": {"include_usage": True}}
        )
        self._opening, self._ending = _framed(opening), b"".join(map(_framed, ending)) + b"0\r\n\r\n"
        self._word = _FORMAT.frame(word).encode()

    async def __aenter__(self) -> "Model":
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=2048)
        self.variables = {
            "KEEPWELL_MODEL": "openai:small-model",
            "KEEPWELL_PROVIDER__BASE_URL": f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/v1",
            "KEEPWELL_PROVIDER__API_KEY": KEY,
            "KEEPWELL_PROVIDER__TIMEOUT": "600",
        }
        return self

    async def __aexit__(self, *_) -> None:
        self._server.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                await self._answer(json.loads(body)["messages"], writer)
        writer.close()

    async def _answer(self, messages: list[dict], writer: asyncio.StreamWriter) -> None:
        self.waiting += 1
        await asyncio.sleep(self.delay)
        await self.may_answer.wait()
        self.waiting -= 1
        owners = set(re.findall(r"\bu(\d+)[mf]\d+", str(messages)))
        marks = re.findall(r"\bu\d+m\d+", str(messages[-1])) or ["none"]
        words = ["crossed" if len(owners) > 1 else marks[-1], *prose(self._chance, self.tokens - 1)]
        writer.write(
            b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
            + self._opening
        )
        for word in words:
            if writer.is_closing():
                return
            data = self._word.replace(b"WORD", word.encode())
            writer.write(b"%x\r\n%s\r\n" % (len(data), data))
            if self.tokens_a_second:
                await asyncio.sleep(1 / self.tokens_a_second)
        writer.write(self._ending)
