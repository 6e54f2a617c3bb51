"""The query language's names and readings, as the page shows them."""

from typing import Any

from scenecov.library.search.parser import Language, Part


def titles(language: Language) -> dict[str, str]:
    """Each category as people write it: "inside city" for a model's insidecity."""
    spaced = {name: word for word, name in language.vocabulary().items() if word.replace(" ", "") == name != word}
    return {name: spaced.get(name, name) for name in language.categories}


def titled(reading: str, language: Language) -> str:
    for name, title in titles(language).items():
        reading = reading.replace(f"category {name}", f"category {title}")
    return reading


def part_facts(part: Part, language: Language) -> dict[str, Any]:
    """A part of a query, which of the page's controls stands for it, and the free words that it asks for."""
    facts = {"text": part.text, "reading": titled(part.reading, language), "categories": part.categories}
    if part.concept and not part.free:
        facts |= {"concept": part.concept, "low": 100 * part.low, "high": min(100, 100 * part.high)}
    return facts | {"words": []}
