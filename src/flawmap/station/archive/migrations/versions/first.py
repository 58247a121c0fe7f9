"""The first tables, and the triggers that keep history from being edited."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "1", None
_REFUSE = "BEGIN SELECT RAISE(ABORT, 'history cannot be edited'); END"


def upgrade() -> None:
    op.create_table(
        "activations",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("product", sa.Text()),
        sa.Column("version", sa.Integer()),
        sa.Column("time", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_activations_product"), "activations", ["product"], unique=False)
    op.create_table(
        "coils",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("coil_id", sa.Text()),
        sa.Column("pass_number", sa.Integer()),
        sa.Column("product", sa.Text()),
        sa.Column("version", sa.Integer()),
        sa.Column("started", sa.Text()),
        sa.Column("at", sa.Float()),
        sa.Column("open", sa.Boolean()),
        sa.Column("verdict", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("score", sa.Float()),
        sa.Column("defects", sa.Integer()),
        sa.Column("rows", sa.Integer()),
        sa.Column("length_m", sa.Float()),
        sa.Column("not_inspected_m", sa.Float()),
        sa.Column("decision", sa.Text()),
        sa.Column("expired", sa.Boolean()),
        sa.Column("imported", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("imported"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_coils_at"), "coils", ["at"], unique=False)
    op.create_index(op.f("ix_coils_coil_id"), "coils", ["coil_id"], unique=False)
    op.create_index(op.f("ix_coils_product"), "coils", ["product"], unique=False)
    op.create_table(
        "daily_defects",
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("product", sa.Text(), nullable=False),
        sa.Column("scaled", sa.Boolean(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("harmless", sa.Boolean(), nullable=False),
        sa.Column("lane", sa.Integer(), nullable=False),
        sa.Column("defects", sa.Integer()),
        sa.PrimaryKeyConstraint("day", "product", "scaled", "kind", "harmless", "lane"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "daily_lengths",
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("product", sa.Text(), nullable=False),
        sa.Column("scaled", sa.Boolean(), nullable=False),
        sa.Column("coils", sa.Integer()),
        sa.Column("metres", sa.Float()),
        sa.PrimaryKeyConstraint("day", "product", "scaled"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "decisions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("coil", sa.Integer()),
        sa.Column("time", sa.Text()),
        sa.Column("decision", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.Column("login", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("key", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
    )
    op.create_index(op.f("ix_decisions_coil"), "decisions", ["coil"], unique=False)
    op.create_table(
        "defects",
        sa.Column("coil", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("place", sa.Integer()),
        sa.Column("kind", sa.Text()),
        sa.Column("harmless", sa.Boolean()),
        sa.Column("lane", sa.Integer()),
        sa.PrimaryKeyConstraint("coil", "number"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_defects_kind", "defects", ["coil", "kind", "number"], unique=False)
    op.create_table(
        "events",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("type", sa.Text()),
        sa.Column("body", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "frames",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("product", sa.Text()),
        sa.Column("coil", sa.Integer()),
        sa.Column("camera", sa.Text()),
        sa.Column("row", sa.Integer()),
        sa.Column("time", sa.Text()),
        sa.Column("width", sa.Integer()),
        sa.Column("height", sa.Integer()),
        sa.Column("suffix", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_frames_coil"), "frames", ["coil"], unique=False)
    op.create_index(op.f("ix_frames_product"), "frames", ["product"], unique=False)
    op.create_table(
        "labels",
        sa.Column("coil", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("product", sa.Text()),
        sa.Column("label", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.Column("time", sa.Text()),
        sa.Column("example", sa.Text()),
        sa.PrimaryKeyConstraint("coil", "number"),
    )
    op.create_index(op.f("ix_labels_product"), "labels", ["product"], unique=False)
    op.create_table(
        "misses",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("frame", sa.Integer()),
        sa.Column("box", sa.JSON()),
        sa.Column("label", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.Column("time", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_misses_frame"), "misses", ["frame"], unique=False)
    op.create_table(
        "parts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("time", sa.Text()),
        sa.Column("product", sa.Text()),
        sa.Column("version", sa.Integer()),
        sa.Column("source", sa.Text()),
        sa.Column("verdict", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("folder", sa.Text()),
        sa.Column("record", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_parts_folder"), "parts", ["folder"], unique=False)
    op.create_table(
        "taken",
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("note", sa.Text()),
        sa.PrimaryKeyConstraint("camera", "path"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("product", sa.Text()),
        sa.Column("time", sa.Text()),
        sa.Column("origin", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.Column("notes", sa.JSON()),
        sa.Column("fingerprint", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_versions_product"), "versions", ["product"], unique=False)

    for table in ("decisions", "versions", "activations", "parts"):
        for change in ("UPDATE", "DELETE"):
            op.execute(f"CREATE TRIGGER keep_{table}_from_{change} BEFORE {change} ON {table} {_REFUSE}")
    fixed = "coil_id, product, version, started, open, verdict, reason"
    op.execute(f"CREATE TRIGGER keep_verdicts BEFORE UPDATE OF {fixed} ON coils WHEN NOT old.open {_REFUSE}")
    op.execute(f"CREATE TRIGGER keep_coils BEFORE DELETE ON coils {_REFUSE}")
