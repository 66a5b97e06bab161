"""The checkpointer for one turn.

It holds the newest checkpoint in memory, and the turn stores it in the same transaction as the reply and
the ledger. So there is nothing to prune, and a turn that lost its lease cannot write one.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from keepwell.langgraph_internals import CONTROL_CHANNELS, INTERRUPT_CHANNEL
from keepwell.threads.serializer import Serializer

_SERIALIZER = Serializer()


class TurnSaver(BaseCheckpointSaver[int]):
    def __init__(self, data: bytes) -> None:
        super().__init__(serde=_SERIALIZER)
        self._held: dict[str, Any] | None = self.serde.loads_typed(("msgpack", data)) if data else None
        self._writes: dict[str, list[tuple[str, str, Any]]] = {}
        if self._held:
            self._writes[self._held["checkpoint"]["id"]] = [tuple(each) for each in self._held["writes"]]
        self.interrupted = False

    @property
    def messages(self) -> list[AnyMessage]:
        return list(self._held["checkpoint"]["channel_values"].get("messages", [])) if self._held else []

    @messages.setter
    def messages(self, messages: list[AnyMessage]) -> None:
        if self._held and "messages" in (values := self._held["checkpoint"]["channel_values"]):
            values["messages"] = messages

    def dump(self) -> bytes:
        if self._held is None:
            return b""
        writes = self._writes.get(self._held["checkpoint"]["id"], [])
        return self.serde.dumps_typed({**self._held, "writes": writes})[1]

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self._held is None or _is_nested(config):
            return None
        checkpoint = self._held["checkpoint"]
        writes = list(self._writes.get(checkpoint["id"], []))
        return CheckpointTuple(_address(config, checkpoint), checkpoint, self._held["metadata"], None, writes)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        if not _is_nested(config):
            self._held = {"checkpoint": checkpoint, "metadata": metadata}
        return _address(config, checkpoint)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        if _is_nested(config):
            return
        self.interrupted |= any(channel == INTERRUPT_CHANNEL for channel, _ in writes)
        # Writes can arrive before the checkpoint that they follow.
        held = self._writes.setdefault(config["configurable"]["checkpoint_id"], [])
        if not any(task == task_id for task, _, _ in held):
            # The ledger and the caller know better how a task stopped, and that could quote the user.
            held += [
                (task_id, channel, value) for channel, value in writes if channel not in CONTROL_CHANNELS
            ]

    # Only an agent that an async tool runs gets here, and it keeps no checkpoints of its own.

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def aput(self, *args: Any, **options: Any) -> RunnableConfig:
        return self.put(*args, **options)

    async def aput_writes(self, *args: Any, **options: Any) -> None:
        self.put_writes(*args, **options)


def _is_nested(config: RunnableConfig) -> bool:
    return bool(config["configurable"].get("checkpoint_ns"))


def _address(config: RunnableConfig, checkpoint: Checkpoint) -> RunnableConfig:
    given = config["configurable"]
    place = {"thread_id": given["thread_id"], "checkpoint_ns": given.get("checkpoint_ns", "")}
    return {"configurable": {**place, "checkpoint_id": checkpoint["id"]}}
