"""The tables, the same on SQLite and PostgreSQL. A change here needs a migration.

The searchable tables (memories, messages, passages) share three columns: `number`, a row's place in the
order of writing; `vector`; and `version`, the value of its scope's counter when it was last indexed.
"""

from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)

REVISION = "0002"


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return uuid4().hex[-15:]


class Moment(TypeDecorator[datetime]):
    """An aware time in Python, plain UTC in the database."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _required(name: str, kind: Any, *args: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, *args, nullable=False, **options)


def _thread_key(**options: Any) -> Column[Any]:
    return _required("thread_key", Text, ForeignKey("threads.key", ondelete="CASCADE"), **options)


def _searchable() -> list[Column[Any]]:
    return [
        Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("version", BigInteger),
        _required("text", Text),
    ]


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)
Json = JSON(none_as_null=True)

# Facts about the store itself, such as the embedder that made its vectors.
properties = Table("properties", metadata, Column("name", Text, primary_key=True), _required("value", Text))

# One counter for each collection and owner. A cached index catches up from it.
scopes = Table(
    "scopes",
    metadata,
    Column("collection", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    # Random, so that a scope that was erased and begun again is never taken for the old one.
    _required("epoch", Text),
    _required("version", BigInteger),
    # The version at which a row last left the scope or had its text changed.
    _required("removed_at_version", BigInteger),
)

threads = Table(
    "threads",
    metadata,
    Column("key", Text, primary_key=True),
    _required("user_id", Text),
    _required("id", Text),
    _required("private", Boolean),
    _required("length", Integer),
    _required("created_at", Moment),
    _required("updated_at", Moment, index=True),
    _required("lease_token", BigInteger),
    Column("lease_until", Moment),
    _required("stop_requested", Boolean),
    # Run by a graph that the user built, rather than by Keepwell's own turns.
    _required("external", Boolean, server_default=false()),
    # Only one that its user gave it.
    Column("title", Text),
    UniqueConstraint("user_id", "id"),
)

messages = Table(
    "messages",
    metadata,
    *_searchable(),
    _thread_key(),
    _required("user_id", Text),
    _required("position", Integer),
    _required("role", Text),
    Column("name", Text),
    _required("at", Moment),
    # A hash of the sender's idempotency key.
    Column("request_id", Text),
    # Until background extraction has read the message: the day on which it was written, where the user was.
    Column("extract_day", Text, index=True),
    # On a user's message: the tool calls, sources, recalled ids and usage of its turn.
    Column("details", Json),
    # What a user's guard middleware let the model read of the message, if that is not all of it.
    Column("guarded", Text),
    # The policy that it was indexed under, and the spans of the sentences that this keeps out of search.
    Column("policy", Text),
    Column("hidden", Json),
    # The spans that state a fact forgotten at the depth `memory`. Nothing is learned or recalled from them.
    Column("withheld", Json),
    # The spans that state a memory which has expired. They are no longer offered as mentions.
    Column("outdated", Json),
    # How often the extraction model has failed on it.
    _required("extract_failures", Integer, server_default="0"),
    Column("vector", LargeBinary),
    UniqueConstraint("thread_key", "position"),
    UniqueConstraint("user_id", "request_id"),
    Index(None, "user_id", "version"),
    sqlite_autoincrement=True,
)

# Where a user's message speaks of its writer. The text stays in the message.
sentences = Table(
    "sentences",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _required("version", BigInteger),
    _required("user_id", Text),
    _required("message", BigInteger, ForeignKey("messages.number", ondelete="CASCADE"), index=True),
    _required("start", Integer),
    _required("stop", Integer),
    Column("vector", LargeBinary),
    Index(None, "user_id", "version"),
    sqlite_autoincrement=True,
)

# The model's window on a thread: its newest LangGraph checkpoint, and a summary of what left it.
checkpoints = Table(
    "checkpoints",
    metadata,
    _thread_key(primary_key=True),
    # How many messages of the transcript the window accounts for.
    _required("through", Integer),
    # How the run that wrote it ended: finished, waiting, broken or overflowed.
    _required("ending", Text),
    _required("summary", Text),
    _required("data", LargeBinary),
)

# The latest checkpoints of an external thread, and what its tasks wrote after each. `data` is MessagePack.
graph_checkpoints = Table(
    "graph_checkpoints",
    metadata,
    _thread_key(primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("parent_id", Text),
    _required("data", LargeBinary),
)

graph_writes = Table(
    "graph_writes",
    metadata,
    _thread_key(primary_key=True),
    Column("namespace", Text, primary_key=True),
    Column("checkpoint_id", Text, primary_key=True),
    Column("task_id", Text, primary_key=True),
    Column("place", Integer, primary_key=True, autoincrement=False),
    _required("task_path", Text),
    _required("channel", Text),
    _required("data", LargeBinary),
)

memories = Table(
    "memories",
    metadata,
    *_searchable(),
    _required("id", Text, unique=True),
    _required("user_id", Text),
    # Shared by a memory and all that it superseded.
    _required("lineage", Text),
    # A hash of what must be unique among current memories: key, store address or text. Null in history.
    Column("slot", Text),
    Column("key", Text),
    _required("pinned", Boolean),
    _required("source_kind", Text),
    Column("source_thread", Text),
    Column("source_position", Integer),
    _required("created_at", Moment),
    _required("updated_at", Moment),
    Column("expires_at", Moment, index=True),
    # When what superseded it was said.
    Column("replaced_at", Moment),
    # When the user last said it, and first. Never null, but SQLite cannot add such a column to old rows.
    Column("said_at", Moment),
    Column("held_from", Moment),
    _required("marker", Boolean, server_default=false()),
    # Whether upkeep has looked for memories that it repeats or contradicts.
    _required("compared", Boolean, server_default=false(), index=True),
    # The namespace, key and value of what was written through the LangGraph store.
    Column("item", Json),
    Column("vector", LargeBinary),
    UniqueConstraint("user_id", "slot"),
    Index(None, "user_id", "version"),
    Index(None, "user_id", "pinned"),
    Index(None, "user_id", "lineage"),
    sqlite_autoincrement=True,
)

# Two memories that may repeat or contradict each other. The row stays once the user has kept both.
memory_pairs = Table(
    "memory_pairs",
    metadata,
    Column("first", Text, ForeignKey("memories.id", ondelete="CASCADE"), primary_key=True),
    Column("second", Text, ForeignKey("memories.id", ondelete="CASCADE"), primary_key=True, index=True),
    _required("user_id", Text, index=True),
    _required("kind", Text),
    _required("dismissed", Boolean),
)

# A fact that has left memory and must still be scrubbed from everywhere else.
forgettings = Table(
    "forgettings",
    metadata,
    Column("id", Text, primary_key=True),
    _required("user_id", Text, index=True),
    _required("facts", Json),
    # What else the forget was asked, and what it had chosen to take by then.
    Column("request", Json),
    # How often upkeep has tried it and failed.
    _required("failures", Integer, server_default="0"),
    _required("created_at", Moment),
)

# What a model could see while it answered a user's message, or read it for extraction.
provenance = Table(
    "provenance",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _thread_key(index=True),
    _required("position", Integer),
    _required("writer", Text),
    _required("memories", Json),
    # Each is a thread's key and a position.
    _required("messages", Json),
)

deletions = Table(
    "deletions",
    metadata,
    Column("id", Text, primary_key=True),
    _required("pseudonym", Text, index=True),
    _required("at", Moment),
    _required("kind", Text),
    # `deletions.Entry` says what each kind holds.
    _required("ids", Json),
)

actions = Table(
    "actions",
    metadata,
    Column("id", Text, primary_key=True),
    # No foreign key: an action that waits for an approver outlives its thread.
    _required("thread_key", Text),
    _required("user_id", Text),
    # Of the user's message whose turn proposed it.
    _required("position", Integer),
    _required("message_id", Text),
    _required("call_id", Text),
    _required("tool", Text),
    _required("args", Json),
    Column("proposed_args", Json),
    _required("status", Text, index=True),
    _required("dry_run", Boolean),
    Column("held_because", Text),
    # The lease under which it was approved or run. Once that lease is gone, so is its process.
    Column("lease_token", BigInteger),
    Column("decided_by", Text),
    Column("reason", Text),
    Column("result", Text),
    Column("resolved_by", Text),
    _required("created_at", Moment),
    _required("expires_at", Moment),
    Column("decided_at", Moment),
    Column("finished_at", Moment),
    # Whether a user's own graph runs it, rather than Keepwell.
    _required("external", Boolean, server_default=false()),
    # Its tool's JSON Schema, if it is external, so that any process can check an edit.
    Column("args_schema", Json),
    # Renewed by the process that runs it.
    Column("alive_until", Moment),
    # How often its arguments were edited, and by whom last.
    _required("revision", Integer, server_default="0"),
    Column("edited_by", Text),
    # What each matching rule asks for, and who has approved these arguments so far.
    Column("needs", Json),
    Column("approvals", Json),
    # The requester's context, until the action is over.
    Column("context", Json),
    Column("note", Text),
    # By event: where its notices go.
    Column("notify", Json),
    Column("submitted_at", Moment),
    # Whether its thread is still to be told how it ended.
    _required("unreported", Boolean, server_default=false()),
    UniqueConstraint("thread_key", "message_id", "call_id"),
    Index(None, "user_id", "created_at"),
    Index(None, "unreported"),
)

# Notices that are still to be sent. They are worded when they go, so no text is copied here.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    _required("action_id", Text, ForeignKey("actions.id", ondelete="CASCADE"), index=True),
    _required("event", Text),
    # An email address, or "webhook".
    _required("recipient", Text),
    _required("attempts", Integer),
    _required("created_at", Moment),
    # Null once it is set aside.
    Column("due_at", Moment),
)

# Who did what, and when. Rows are only added, and people are known by their keyed hash.
audit = Table(
    "audit",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _required("at", Moment),
    _required("event", Text),
    Column("actor", Text, index=True),
    Column("subject", Text, index=True),
    # The id of the action or token, and the name of the service token that was used.
    Column("target", Text, index=True),
    Column("service", Text),
    Column("tool", Text),
    Column("status", Text),
    sqlite_autoincrement=True,
)

# The names, reason and arguments of a second person's decision, until their retention ends.
audit_details = Table(
    "audit_details",
    metadata,
    Column("entry", BigInteger, ForeignKey("audit.number"), primary_key=True, autoincrement=False),
    _required("details", Json),
    _required("kept_until", Moment, index=True),
)

documents = Table(
    "documents",
    metadata,
    Column("id", Text, primary_key=True),
    _required("path", Text, unique=True),
    _required("title", Text),
    _required("digest", Text),
    _required("groups", Json),
    _required("added_at", Moment),
    # The path inside the folder that was added, or an upload's name.
    Column("location", Text),
    Column("url", Text),
    Column("warnings", Json),
)

passages = Table(
    "passages",
    metadata,
    *_searchable(),
    _required("document_id", Text, ForeignKey("documents.id", ondelete="CASCADE"), index=True),
    _required("position", Integer),
    Column("section", Text),
    Column("page", Integer),
    Column("vector", LargeBinary),
    Index(None, "version"),
    sqlite_autoincrement=True,
)

usage = Table(
    "usage",
    metadata,
    Column("user_id", Text, primary_key=True),
    # The UTC date, as YYYY-MM-DD.
    Column("day", Text, primary_key=True),
    # Empty for what was spent before models were told apart.
    Column("model", Text, primary_key=True, server_default=""),
    _required("input_tokens", BigInteger),
    _required("output_tokens", BigInteger),
    _required("model_calls", BigInteger),
    _required("cached_tokens", BigInteger, server_default="0"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    _required("digest", Text, unique=True),
    # bearer, service, cookie, link or lab.
    _required("kind", Text),
    # The token that a cookie was given for: revoking one ends the other.
    Column("parent_id", Text, ForeignKey("tokens.id", ondelete="CASCADE")),
    _required("user_id", Text, index=True),
    Column("name", Text),
    _required("groups", Json),
    _required("created_at", Moment),
    Column("expires_at", Moment),
)

# Chat clients that send no thread id are recognised by a hash of their earlier messages.
fingerprints = Table(
    "fingerprints",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    _thread_key(primary_key=True, index=True),
    # The thread's length at that point, and whether a request has gone on from there.
    _required("length", Integer),
    _required("taken", Boolean),
)

# Requests in the current minute, counted in the database so that replicas share one limit.
rates = Table(
    "rates",
    metadata,
    Column("user_id", Text, primary_key=True),
    _required("minute", BigInteger),
    _required("requests", Integer),
)

# What the identity provider said of a person when they last signed in.
people = Table(
    "people",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("name", Text),
    Column("email", Text),
    _required("claims", Json),
    _required("signed_in_at", Moment),
)

# It points at a reply and holds no copy of the exchange, so what leaves the transcript leaves here too.
feedback = Table(
    "feedback",
    metadata,
    Column("id", Text, primary_key=True),
    _thread_key(),
    _required("position", Integer),
    # up or down.
    _required("rating", Text),
    Column("comment", Text),
    _required("at", Moment, index=True),
    UniqueConstraint("thread_key", "position"),
)

# By UTC day: the turns that searched the documents, and those of them that found nothing.
coverage = Table(
    "coverage",
    metadata,
    Column("day", Text, primary_key=True),
    _required("searched", BigInteger),
    _required("uncovered", BigInteger),
)
