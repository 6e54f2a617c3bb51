"""The query language's names and readings, as the page shows them."""

from typing import Any

from scenecov.errors import InputError
from scenecov.library.search.conditions import Measure, Share, leaves
from scenecov.library.search.parser import Language, Part
from scenecov.library.search.word_share import WordShare


def titled(reading: str, language: Language) -> str:
    for name, title in language.names.titles.items():
        reading = reading.replace(f"category {name}", f"category {title}")
    return reading


def refined_words(language: Language) -> list[str]:
    """The concepts that were free words until they were taught."""
    return [name for name in language.concepts if language.words and language.names.meaning(name).is_users]


def _word(thing: Measure) -> str:
    return thing.phrase if isinstance(thing, WordShare) else thing.label


def one_thing(text: str, language: Language) -> str:
    """The concept or free phrase that a query would take the text for. Raises if it would take it for more."""
    query = language.read(text)
    thing = query.condition
    if isinstance(thing, Measure) and thing.is_bare and not (thing.place or query.filters or query.sentence):
        return _word(thing)
    raise InputError(
        f"“{text}” is read as a search: {titled(str(query), language) or 'all photos'}. "
        "Name one thing that has a place in a photo, or put the words in quotes to take them as they are."
    )


def part_facts(part: Part, language: Language) -> dict[str, Any]:
    """A part of a query, which of the page's controls stands for it, and the words that it asks to see."""
    things, refined = list(leaves(language.parse(part.text))), refined_words(language)
    free = [thing for thing in things if isinstance(thing, WordShare)]
    taught = [thing for thing in things if isinstance(thing, Share) and thing.concept in refined]
    words: list[Measure] = [*free, *taught]
    facts = {
        "text": part.text,
        "reading": titled(part.reading, language),
        "categories": part.categories,
        "isFree": bool(free),
        "words": [_word(thing) for thing in words if not thing.is_absent],
    }
    if part.concept is None or part.low is None or part.high is None:
        return facts
    return facts | {"concept": part.concept, "low": 100 * part.low, "high": 100 * part.high}
