"""A recipe's rules as sentences, for a certificate."""

from collections.abc import Iterator

from flawmap.detectors.detection import threshold
from flawmap.inspection.grading import rule_name
from flawmap.records.recipe import Recipe
from flawmap.records.rule import Rule
from flawmap.strip.tally import width_text

# A measure's name in a rule, its name in words, its unit, and the factor into that unit.
_MEASURES = (
    ("length_mm", "length", " mm", 1),
    ("length", "length", " px", 1),
    ("area_mm2", "area", " mm²", 1),
    ("area", "area", " px²", 1),
    ("contrast", "contrast", "%", 100),
    ("score", "score", "", 1),
)


def rules_in_words(recipe: Recipe) -> list[tuple[str, str]]:
    """Each rule's name, and what it says."""
    return [(rule_name(recipe, at), _sentence(rule)) for at, rule in enumerate(recipe.rules)]


def _sentence(rule: Rule) -> str:
    noun = f"{rule.polarity or ''} defect".strip()
    what = f"any {noun}" if rule.count == 1 else f"{rule.count:,} or more {noun}s"
    if rule.count > 1:
        span = rule.per_metres or rule.per_rows
        what += f" within {span:g} {'m' if rule.per_metres else 'rows'}" if span else " in the coil"
    verb = {"pass": "Allow", "hold": "Hold for", "reject": "Reject for"}[rule.verdict]
    return f"{verb} {', '.join([what, *_conditions(rule)])}."


def _conditions(rule: Rule) -> Iterator[str]:
    if rule.kind:
        yield f"of the kind {' or '.join(rule.kind)}"
    for key, name, unit, factor in _MEASURES:
        limits = (getattr(rule, f"{end}_{key}") for end in ("min", "max"))
        least, most = (None if limit is None else f"{limit * factor:,.10g}" for limit in limits)
        if least and most:
            yield f"{name} {least} to {most}{unit}"
        elif least or most:
            yield f"{name} at least {least}{unit}" if least else f"{name} at most {most}{unit}"
    if rule.angle:
        yield f"at {rule.angle[0]:g}° to {rule.angle[1]:g}°"
    if rule.zone:
        yield f"{100 * rule.zone[0]:g}% to {100 * rule.zone[1]:g}% of the width from the left edge"


def scope_in_words(recipe: Recipe) -> list[str]:
    """What counts as a defect, and what becomes of one that no rule covers."""
    sign = "" if recipe.polarity == "both" else f"{recipe.polarity} "
    lines = [f"A defect is a {sign}mark of at least {recipe.min_area} px² that scores over {threshold(recipe):g}."]
    if recipe.harmless:
        lines.append(f"Harmless kinds: {', '.join(sorted(recipe.harmless))}.")
    which = "Any other defect" if recipe.rules or recipe.harmless else "Any defect"
    lines.append(f"{which} {'holds the coil' if recipe.other_defects == 'hold' else 'is allowed'}.")
    lines.append("A repeating mark holds it.")
    if recipe.edge_allowance:
        lines.append(f"The {width_text(recipe.edge_allowance, recipe)} inside each edge are not inspected.")
    return lines
