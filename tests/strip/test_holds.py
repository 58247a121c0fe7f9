from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from flawmap import Defect, Recipe
from flawmap.inspection.grading import grade
from flawmap.strip.cuts import sound_pieces
from flawmap.strip.holds import HoldFinder, Level

ROWS = 60
PIT = Defect((0, 0, 1, 1), 1, (0, 0), 1, 1, 0, -0.2, 1, ((0, 0),), (0, 100))
RULES = [
    {"verdict": "reject", "min_score": 9},
    {"verdict": "hold", "count": 3, "per_rows": 8},
    {"verdict": "reject", "count": 4, "min_score": 5},
    {"verdict": "hold", "count": 2, "per_rows": 20, "kind": "scratch", "min_score": 7},
]
recipes = st.builds(
    lambda rules, others: Recipe(rules=[*rules, {"verdict": "pass", "max_score": 7}], other_defects=others),
    st.lists(st.sampled_from(RULES), min_size=1, max_size=3),
    st.sampled_from(["hold", "pass"]),
)


def strips(longest):
    marks = st.tuples(st.integers(0, ROWS - longest), st.integers(1, longest), st.integers(1, 9))
    return st.lists(marks, max_size=14).map(
        lambda marks: [
            replace(PIT, id=id, box=(0, row, 1, row + rows), centroid=(0, row + (rows - 1) / 2), score=score)
            for id, (row, rows, score) in enumerate(marks, 1)
        ]
    )


def holds_of(defects, recipe):
    finder = HoldFinder(recipe)
    for defect in defects:
        finder.add(defect)
    return finder.holds([])


def passes(start, stop, defects, recipe):
    return grade([d for d in defects if d.box[1] < stop and d.box[3] > start], recipe)[0] == "pass"


@settings(max_examples=300)
@given(strips(longest=15), recipes)
def test_the_marked_defects_explain_the_verdict_and_each_piece_passes(defects, recipe):
    holds = holds_of(defects, recipe)
    verdict = {Level.REJECT: "reject", Level.ALLOWED: "pass"}.get(max(holds.levels, default=Level.ALLOWED), "hold")
    assert verdict == grade(defects, recipe)[0]
    assert passes(
        0, ROWS, [d for d, level in zip(defects, holds.levels, strict=True) if level <= Level.ALLOWED], recipe
    )
    pieces = sound_pieces(holds.faults, ROWS)
    assert all(passes(*piece, defects, recipe) for piece in pieces)
    assert (np.diff(np.ravel(sorted(pieces))) >= 0).all()


@given(strips(longest=1), recipes)
def test_no_longer_piece_would_pass(defects, recipe):
    lengths = [b - a for a in range(ROWS) for b in range(a + 1, ROWS + 1) if passes(a, b, defects, recipe)]
    start, stop = sound_pieces(holds_of(defects, recipe).faults, ROWS)[0]
    assert stop - start == max(lengths)


def test_a_crowd_is_not_shared_out_between_pieces():
    defects = [replace(PIT, id=row, box=(0, row, 1, row + 1), centroid=(0, row)) for row in (5, 36, 38, 40)]
    holds = holds_of(defects, Recipe(rules=[RULES[1]], other_defects="pass"))
    assert holds.breaches[0].crowds == [(36, 41, 3)]
    assert sound_pieces(holds.faults, ROWS) == [(0, 40), (41, 60)]
