"""What a station keeps: SQLite for lists and history, and a run folder for each coil."""
