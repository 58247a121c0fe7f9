"""`python -m benchmarks [SUITE...]` prints every table of docs/benchmarks.md."""

import sys
from importlib import import_module

for suite in sys.argv[1:] or ("accuracy", "recipes", "methods", "commands", "solvers", "line", "growth", "pages"):
    import_module(f"benchmarks.{suite}").main()
