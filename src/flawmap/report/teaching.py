"""The page that shows how well a recipe was taught, and what to label next."""

from pathlib import Path

from flawmap.imaging.drawing import thumbnail, viewable
from flawmap.naming.namer import Namer
from flawmap.records.recipe import Recipe
from flawmap.report.rendering import inline, render, require_ours
from flawmap.teaching import review
from flawmap.teaching.examples import Examples, find_examples

_SIDE = 192  # Pixels.


def write_teaching_page(recipe: Recipe, examples: Examples, path: Path) -> Path:
    """Write one self-contained page. What to label next is chosen from the unlabelled crops among `examples`."""
    namer = Namer.of(recipe)
    require_ours(path)
    lesson, unlabelled = namer.lesson, [one for one in find_examples(examples) if one.kind is None]
    suspects = [
        (lesson.names[at], namer.kinds[lesson.labels[at]].name, guess, inline(lesson.thumbnails[at]))
        for at, guess in review.suspects(namer)
    ]
    wanted = [
        (one.name, name, inline(thumbnail(viewable(one.pixels()), _SIDE)))
        for one, name in review.worth_labelling(namer, unlabelled)
    ]
    values = {"scores": review.scores(namer), "suspects": suspects, "wanted": wanted}
    return render(path, "teaching.html", name=path.stem.removesuffix(".kinds"), **values)
