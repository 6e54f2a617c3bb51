"""From conditions back to the fewest words that ask for them."""

from scenecov.library.search.conditions import Condition, Group, Measure, needs_brackets, percent


def spell(condition: Condition) -> str:
    """Words that read back as ``condition``, also in a list of others with commas between."""
    if isinstance(condition, Group):
        return f"({_spell_group(condition)})" if condition.either else _spell_group(condition)
    if isinstance(condition, Measure):
        return _spell_measure(condition) + (f" in {condition.place.name}" if condition.place else "")
    return f"({condition})" if needs_brackets(condition, is_choice=False) else str(condition)


def _spell_group(group: Group) -> str:
    if not group.either:
        return ", ".join(map(spell, group.parts))
    return " or ".join(f"({spell(part)})" if needs_brackets(part, True) else spell(part) for part in group.parts)


def _spell_measure(measure: Measure) -> str:
    label, word = measure.label, measure.amount_word()
    if word is not None:
        return f"{word} {label}".lstrip()
    if measure.high > 1:
        return f"{label} {'>' if measure.low else '>='} {percent(measure.low)}"
    if measure.low <= 0:
        return f"{label} < {percent(measure.high)}"
    return f"{label} = {percent(measure.low).removesuffix('%')}-{percent(measure.high)}"
