"""Jobs, what they need and leave behind, API keys, and the workers' slots."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "keys",
        Column("id", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("role", Text, nullable=False),
        Column("digest", Text, nullable=False, unique=True),
        Column("created_at", Double, nullable=False),
        Column("created_by", Text),
        Column("expires_at", Double),
        Column("revoked_at", Double),
    )
    op.create_table(
        "jobs",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("kind", "status", "stage")),
        Column("progress", Double, nullable=False),
        *(Column(name, Text) for name in ("error", "error_code", "lane")),
        *(Column(name, Integer, nullable=False) for name in ("attempt", "failures")),
        Column("layer_bytes", BigInteger, nullable=False),
        Column("created_by", Text, ForeignKey("keys.id"), nullable=False),
        *(Column(name, Double, nullable=False) for name in ("created_at", "updated_at")),
        *(
            Column(f"{name}_at", Double)
            for name in ("ready", "lease_expires", "started", "finished")
        ),
        *(Column(name, JSON, nullable=False) for name in ("warnings", "files", "spec")),
        Column("result", JSON),
    )
    op.create_table(
        "needs",
        Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        Column("needed_id", Text, ForeignKey("jobs.id"), primary_key=True),
        Column("layer_name", Text),
    )
    op.create_table(
        "layer_names",
        Column("name", Text, primary_key=True),
        Column(
            "layer_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, unique=True
        ),
    )
    op.create_table(
        "idempotency_keys",
        *(Column(name, Text, primary_key=True) for name in ("created_by", "key")),
        *(Column(name, Text, nullable=False) for name in ("fingerprint", "item_id")),
        Column("created_at", Double, nullable=False),
    )
    op.create_table(
        "leftovers",
        Column("id", Text, primary_key=True),
        Column("job_id", Text, nullable=False),
        Column("attempt", Integer),
        Column("due_at", Double, nullable=False),
    )
    op.create_table(
        "slots",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("host", "lane")),
        Column("alive_until", Double, nullable=False),
    )
    op.create_table(
        "tallies",
        *(Column(name, Text, primary_key=True) for name in ("metric", "kind", "label")),
        Column("times", BigInteger, nullable=False),
        Column("seconds", Double, nullable=False),
    )
    for table, *columns in (
        ("jobs", "status", "id"),
        ("jobs", "kind", "id"),
        ("jobs", "updated_at"),
        ("needs", "needed_id"),
        ("idempotency_keys", "created_at"),
        ("leftovers", "due_at"),
    ):
        op.create_index(f"{table}_by_{'_'.join(columns)}", table, columns)
