"""`python -m benchmarks [SUITE...]` prints every table of docs/benchmarks.md."""

import sys
from importlib import import_module

SUITES = (
    "accuracy",
    "recipes",
    "teaching",
    "methods",
    "commands",
    "solvers",
    "line",
    "watching",
    "growth",
    "workflows",
    "pages",
    "station",
)

# `soak` takes 20 minutes more, and runs only when it is named.
for suite in sys.argv[1:] or SUITES:
    import_module(f"benchmarks.{suite}").main()
