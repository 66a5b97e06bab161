"""The second schema."""

import secrets

import sqlalchemy as sa
from alembic import op

from keepwell.storage.schema import metadata

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("documents", sa.Column("location", sa.Text()))
    op.add_column("documents", sa.Column("url", sa.Text()))
    op.add_column("documents", sa.Column("warnings", sa.JSON()))
    _approvals()
    _add_external_threads()
    _add_people_and_feedback()
    _forgetting()
    _memory()
    op.add_column("threads", sa.Column("title", sa.Text()))
    op.add_column("messages", sa.Column("guarded", sa.Text()))
    with op.batch_alter_table("usage") as usage:
        usage.add_column(sa.Column("model", sa.Text(), nullable=False, server_default=""))
        usage.add_column(sa.Column("cached_tokens", sa.BigInteger(), nullable=False, server_default="0"))
        usage.drop_constraint("pk_usage", type_="primary")
        usage.create_primary_key("pk_usage", ["user_id", "day", "model"])
    _keep_no_statistics_on_text()


def _keep_no_statistics_on_text() -> None:
    """PostgreSQL's ANALYZE copies sample values into pg_statistic, where no forget would reach them."""
    if op.get_bind().dialect.name != "postgresql":
        return
    inspector = sa.inspect(op.get_bind())
    # Keepwell's own keys and words, which the planner needs most.
    harmless = ("thread_key", "document_id", "status", "role", "kind")
    for (_, table), columns in inspector.get_multi_columns(filter_names=list(metadata.tables)).items():
        texts = [it for it in columns if isinstance(it["type"], sa.Text | sa.LargeBinary)]
        changes = [
            f'ALTER COLUMN "{column["name"]}" {change}'
            for column in texts
            if column["name"] not in harmless and (table, column["name"]) != ("threads", "key")
            # Setting the type that it already has drops its statistics, and rewrites nothing.
            for change in (f"TYPE {column['type']}", "SET STATISTICS 0")
        ]
        if changes:
            op.execute(f"ALTER TABLE {table} {', '.join(changes)}")


def _add_people_and_feedback() -> None:
    op.create_table(
        "people",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("email", sa.Text()),
        sa.Column("claims", sa.JSON(), nullable=False),
        sa.Column("signed_in_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", name="pk_people"),
    )
    op.create_table(
        "feedback",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("thread_key", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("rating", sa.Text(), nullable=False),
        sa.Column("comment", sa.Text()),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_feedback"),
        sa.ForeignKeyConstraint(
            ["thread_key"], ["threads.key"], "fk_feedback_thread_key", ondelete="CASCADE"
        ),
        sa.UniqueConstraint("thread_key", "position", name="uq_feedback_thread_key_position"),
    )
    op.create_index("ix_feedback_at", "feedback", ["at"])
    op.create_table(
        "coverage",
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("searched", sa.BigInteger(), nullable=False),
        sa.Column("uncovered", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("day", name="pk_coverage"),
    )


def _add_external_threads() -> None:
    op.add_column("threads", sa.Column("external", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "graph_checkpoints",
        sa.Column(
            "thread_key", sa.Text(), sa.ForeignKey("threads.key", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("namespace", sa.Text(), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("parent_id", sa.Text()),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "graph_writes",
        sa.Column(
            "thread_key", sa.Text(), sa.ForeignKey("threads.key", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("namespace", sa.Text(), primary_key=True),
        sa.Column("checkpoint_id", sa.Text(), primary_key=True),
        sa.Column("task_id", sa.Text(), primary_key=True),
        sa.Column("place", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("task_path", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )


def _memory() -> None:
    for name in ("said_at", "held_from"):
        op.add_column("memories", sa.Column(name, sa.DateTime()))
    for name in ("marker", "compared"):
        op.add_column("memories", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index("ix_memories_compared", "memories", ["compared"])
    op.execute(
        "UPDATE memories SET said_at = created_at, held_from = created_at, version = coalesce(version, 1), "
        'marker = ("key" IS NOT NULL AND NOT pinned)'
    )
    op.create_table(
        "memory_pairs",
        *(
            sa.Column(name, sa.Text(), sa.ForeignKey("memories.id", ondelete="CASCADE"), primary_key=True)
            for name in ("first", "second")
        ),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("dismissed", sa.Boolean(), nullable=False),
    )
    for name in ("second", "user_id"):
        op.create_index(f"ix_memory_pairs_{name}", "memory_pairs", [name])
    op.add_column("messages", sa.Column("outdated", sa.JSON()))
    op.add_column("messages", sa.Column("extract_failures", sa.Integer(), nullable=False, server_default="0"))
    op.create_table(
        "sentences",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column(
            "message", sa.BigInteger(), sa.ForeignKey("messages.number", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("stop", sa.Integer(), nullable=False),
        sa.Column("vector", sa.LargeBinary()),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sentences_message", "sentences", ["message"])
    op.create_index("ix_sentences_user_id_version", "sentences", ["user_id", "version"])


def _forgetting() -> None:
    op.add_column("forgettings", sa.Column("failures", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("forgettings", sa.Column("request", sa.JSON()))
    op.add_column("messages", sa.Column("withheld", sa.JSON()))
    properties = sa.table("properties", sa.column("name"), sa.column("value"))
    op.execute(properties.insert().values(name="pseudonym_key", value=secrets.token_hex(32)))
    if op.get_bind().dialect.name == "postgresql":
        op.execute("INSERT INTO properties VALUES ('table_oid', 'properties'::regclass::oid::text)")
    op.create_table(
        "provenance",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("thread_key", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("writer", sa.Text(), nullable=False),
        sa.Column("memories", sa.JSON(), nullable=False),
        sa.Column("messages", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_provenance"),
        sa.ForeignKeyConstraint(
            ["thread_key"], ["threads.key"], name="fk_provenance_thread_key", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_provenance_thread_key", "provenance", ["thread_key"])
    op.create_table(
        "deletions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("pseudonym", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("ids", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_deletions"),
    )
    op.create_index("ix_deletions_pseudonym", "deletions", ["pseudonym"])


def _approvals() -> None:
    # SQLite cannot drop a constraint, so there the table is rebuilt. No other table refers to it yet.
    with op.batch_alter_table("actions") as actions:
        actions.drop_constraint("fk_actions_thread_key", type_="foreignkey")
        for name in ("external", "unreported"):
            actions.add_column(sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
        actions.add_column(sa.Column("revision", sa.Integer(), nullable=False, server_default="0"))
        for name in ("alive_until", "submitted_at"):
            actions.add_column(sa.Column(name, sa.DateTime()))
        for name in ("edited_by", "note"):
            actions.add_column(sa.Column(name, sa.Text()))
        for name in ("needs", "approvals", "context", "notify", "args_schema"):
            actions.add_column(sa.Column(name, sa.JSON()))
    op.create_index("ix_actions_unreported", "actions", ["unreported"])
    op.create_table(
        "outbox",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("action_id", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("recipient", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime()),
        sa.ForeignKeyConstraint(
            ["action_id"], ["actions.id"], name="fk_outbox_action_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_outbox"),
    )
    op.create_index("ix_outbox_action_id", "outbox", ["action_id"])
    op.create_table(
        "audit",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("actor", "subject", "target", "service", "tool", "status")),
        sa.PrimaryKeyConstraint("number", name="pk_audit"),
        sqlite_autoincrement=True,
    )
    for name in ("actor", "subject", "target"):
        op.create_index(f"ix_audit_{name}", "audit", [name])
    op.create_table(
        "audit_details",
        sa.Column("entry", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("kept_until", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["entry"], ["audit.number"], name="fk_audit_details_entry"),
        sa.PrimaryKeyConstraint("entry", name="pk_audit_details"),
    )
    op.create_index("ix_audit_details_kept_until", "audit_details", ["kept_until"])
