"""The tables as they are now. A change here needs a migration, which a test checks."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# `id` is one pass of a coil, and `coil_id` the mill's name for it. `decision` repeats the latest of `decisions`.
coils = Table(
    "coils",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("coil_id", Text, index=True),
    Column("pass_number", Integer),
    Column("product", Text, index=True),
    Column("version", Integer),
    Column("started", Text),
    Column("at", Float, index=True),
    Column("open", Boolean),
    Column("verdict", Text),
    Column("reason", Text),
    Column("score", Float),
    Column("defects", Integer),
    Column("rows", Integer),
    Column("length_m", Float),
    Column("not_inspected_m", Float),
    Column("decision", Text),
    Column("expired", Boolean),
    Column("imported", Text, unique=True),
    sqlite_autoincrement=True,
)
# `place` is where its line begins in the coil's `defects.jsonl`. The kind of a defect that has none is "".
defects = Table(
    "defects",
    metadata,
    Column("coil", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("place", Integer),
    Column("kind", Text),
    Column("harmless", Boolean),
    Column("lane", Integer),
    Index("ix_defects_kind", "coil", "kind", "number"),
    sqlite_with_rowid=False,
)
decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("coil", Integer, index=True),
    Column("time", Text),
    Column("decision", Text),
    Column("name", Text),
    Column("login", Text),
    Column("note", Text),
    Column("key", Text, unique=True),
)
parts = Table(
    "parts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Text),
    Column("product", Text),
    Column("version", Integer),
    Column("source", Text),
    Column("verdict", Text),
    Column("reason", Text),
    Column("folder", Text, index=True),
    Column("record", Text),
    sqlite_autoincrement=True,
)
events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("type", Text),
    Column("body", Text),
    sqlite_autoincrement=True,
)
versions = Table(
    "versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("product", Text, index=True),
    Column("time", Text),
    Column("origin", Text),
    Column("name", Text),
    Column("notes", JSON),
    Column("fingerprint", Text),
    sqlite_autoincrement=True,
)
activations = Table(
    "activations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("product", Text, index=True),
    Column("version", Integer),
    Column("time", Text),
    Column("name", Text),
)
# `example` is the name of its crop in `examples/`.
labels = Table(
    "labels",
    metadata,
    Column("coil", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("product", Text, index=True),
    Column("label", Text),
    Column("name", Text),
    Column("time", Text),
    Column("example", Text),
)
frames = Table(
    "frames",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("product", Text, index=True),
    Column("coil", Integer, index=True),
    Column("camera", Text),
    Column("row", Integer),
    Column("time", Text),
    Column("width", Integer),
    Column("height", Integer),
    Column("suffix", Text),
    sqlite_autoincrement=True,
)
misses = Table(
    "misses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("frame", Integer, index=True),
    Column("box", JSON),
    Column("label", Text),
    Column("name", Text),
    Column("time", Text),
    sqlite_autoincrement=True,
)
# Sums over closed coils, so that a trend never reads the defects. Only `scaled` coils have a length in metres.
daily_lengths = Table(
    "daily_lengths",
    metadata,
    Column("day", Text, primary_key=True),
    Column("product", Text, primary_key=True),
    Column("scaled", Boolean, primary_key=True),
    Column("coils", Integer),
    Column("metres", Float),
    sqlite_with_rowid=False,
)
daily_defects = Table(
    "daily_defects",
    metadata,
    Column("day", Text, primary_key=True),
    Column("product", Text, primary_key=True),
    Column("scaled", Boolean, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("harmless", Boolean, primary_key=True),
    Column("lane", Integer, primary_key=True),
    Column("defects", Integer),
    sqlite_with_rowid=False,
)
# What the cameras have taken of their folders.
taken = Table(
    "taken",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("path", LargeBinary, primary_key=True),
    Column("note", Text),
    sqlite_with_rowid=False,
)
facts = Table("facts", metadata, Column("name", Text, primary_key=True), Column("value", JSON))
