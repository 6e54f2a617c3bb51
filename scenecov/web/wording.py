"""The query language's names and readings, as the page shows them."""

from typing import Any

from scenecov.library.search import lexicon
from scenecov.library.search.conditions import leaves
from scenecov.library.search.parser import Language, Part
from scenecov.library.search.word_share import WordShare


def titles(language: Language) -> dict[str, str]:
    """Each category as people write it: "inside city" for a model's insidecity."""
    phrases = [phrase for listed in lexicon.CATEGORIES.values() for phrase in listed.split(", ")]
    spaced = {phrase.replace(" ", ""): phrase for phrase in phrases if phrase.replace(" ", "") in lexicon.CATEGORIES}
    return {name: spaced.get(name, name) for name in language.categories}


def titled(reading: str, language: Language) -> str:
    for name, title in titles(language).items():
        reading = reading.replace(f"category {name}", f"category {title}")
    return reading


def part_facts(part: Part, language: Language) -> dict[str, Any]:
    """A part of a query, which of the page's controls stands for it, and the free words that it asks to see."""
    free = [leaf for leaf in leaves(language.parse(part.text)) if isinstance(leaf, WordShare)]
    facts = {
        "text": part.text,
        "reading": titled(part.reading, language),
        "categories": part.categories,
        "isFree": bool(free),
        "words": [leaf.phrase for leaf in free if not leaf.is_absent],
    }
    if part.concept is None or part.low is None or part.high is None:
        return facts
    return facts | {"concept": part.concept, "low": 100 * part.low, "high": 100 * part.high}
