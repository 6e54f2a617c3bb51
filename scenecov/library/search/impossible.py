"""Why a query can match no photo, where its words alone show that."""

from dataclasses import replace
from datetime import datetime
from itertools import combinations

from scenecov.library.search.conditions import Category, Condition, Group, Measure, Share, all_of
from scenecov.library.search.facts import SHAPES, Shape, Taken, Yearly
from scenecov.library.search.lexicon import singulars
from scenecov.library.search.relations import Before, More, Relation, Together
from scenecov.library.search.word_share import WordShare


def why_never(condition: Condition | None) -> str | None:
    if isinstance(condition, Group) and condition.either:
        reasons = [why_never(part) for part in condition.parts]
        return reasons[0] if all(reasons) else None
    parts = list(all_of(condition))
    parts += [thing for part in parts if isinstance(part, Relation) for thing in part.needed]
    for part in parts:
        if isinstance(part, Before | More) and part.things[0] == part.things[1]:
            return f"{part} compares a thing with itself"
        if isinstance(part, Group):
            others = [other for other in parts if not isinstance(other, Group)]
            reasons = [why_never(Group((*others, *all_of(choice)))) for choice in part.parts]
            if all(reasons):
                return reasons[0]
    for first, second in combinations(parts, 2):
        if _excludes(first, second) or _excludes(second, first):
            return f"no photo has both {first} and {second}"
    return _too_much(parts)


def _is_one_thing(first: Measure, second: Measure) -> bool:
    if isinstance(first, WordShare) and isinstance(second, WordShare):
        return bool(singulars(first.phrase) & singulars(second.phrase))
    return first.label == second.label


def _excludes(first: Condition, second: Condition) -> bool:
    if str(first) == f"not {second}":
        return True
    if isinstance(first, Measure) and isinstance(second, Measure) and _is_one_thing(first, second):
        if first.place == second.place:
            return first.low >= second.high
        if second.place is None and first.place:
            return (second.is_absent and first.low > 0) or first.low * first.place.area >= second.high
    if isinstance(first, Before | More) and isinstance(second, Before | More):
        return first == replace(second, things=second.things[::-1])
    if not (getattr(first, "wanted", False) and getattr(second, "wanted", False)):
        return False
    if isinstance(first, Category) and isinstance(second, Category):
        return first.number != second.number and not (first.partly or second.partly)
    if isinstance(first, Taken) and isinstance(second, Taken):
        return (first.start or datetime.min) >= (second.end or datetime.max)
    if isinstance(first, Yearly) and isinstance(second, Yearly):
        return not set(first.months) & set(second.months)
    if isinstance(first, Shape) and isinstance(second, Shape):
        return SHAPES[first.name][0] >= SHAPES[second.name][1]
    return False


def _too_much(parts: list[Condition]) -> str | None:
    """Concepts share a photo out between them. Free words may overlap, as "sea" and "wave" do."""
    shares = [part for part in parts if isinstance(part, Share)]
    sums = [part for part in parts if isinstance(part, Together) and all(isinstance(t, Share) for t in part.things)]
    for place in dict.fromkeys(share.place for share in shares):
        here = sorted((share for share in shares if share.place == place), key=lambda share: share.low)
        least = {share.label: share.low for share in here if share.low > 0}
        for summed in [part for part in sums if part.things[0].place == place][:1]:
            own = [least.pop(thing.label, 0.0) for thing in summed.things]
            least[" with ".join(thing.label for thing in summed.things)] = max(summed.low, sum(own))
        if len(least) > 1 and sum(least.values()) >= 1:
            whole = place.name if place else "the photo"
            return f"{' and '.join(least)} would take {sum(least.values()):.0%} of {whole} or more between them"
    return None
