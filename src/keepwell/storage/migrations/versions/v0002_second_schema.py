"""The second schema."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("forgettings", sa.Column("failures", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("messages", sa.Column("guarded", sa.Text()))
    with op.batch_alter_table("usage") as usage:
        usage.add_column(sa.Column("model", sa.Text(), nullable=False, server_default=""))
        usage.add_column(sa.Column("cached_tokens", sa.BigInteger(), nullable=False, server_default="0"))
        usage.drop_constraint("pk_usage", type_="primary")
        usage.create_primary_key("pk_usage", ["user_id", "day", "model"])
