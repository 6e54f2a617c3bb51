"""Notices for things that may not be looked for as their writer thinks."""

import re
from collections.abc import Iterator

from scenecov.library.search import lexicon, typos
from scenecov.library.search.clauses import Clause
from scenecov.library.search.lexicon import is_one_of
from scenecov.library.search.names import Names
from scenecov.library.search.things import is_free
from scenecov.library.search.typed import is_capitalised, split

_KEYWORDS = 3  # so many familiar words in one phrase are likely to be a list


def doubts(clauses: list[Clause], text: str, names: Names) -> Iterator[str]:
    """What is in quotes, or has its amount in figures, is meant as it stands."""
    for clause in clauses:
        thing = clause.thing
        if is_free(thing):
            yield from _of_words(clause, text, names)
            yield from _of_the_phrase(clause, names)
            yield from _of_counts(clause)
        elif thing.text in lexicon.SPECIAL and not (clause.is_exact or (clause.amount and clause.amount.figures)):
            advice = " For the everyday word, put it in quotes." if names.words else ""
            yield f'"{thing.text}" is read as the concept: {lexicon.SPECIAL[thing.text]}.{advice}'


def _of_words(clause: Clause, text: str, names: Names) -> Iterator[str]:
    start, end = clause.thing.span
    for word in split(text[start:end]):
        span, stem = (start + word.span[0], start + word.span[1]), word.text.removesuffix("'s")
        typed = text[slice(*span)]
        if is_one_of(stem, lexicon.RELATIVES):
            yield f'The index does not know who is who, so "{typed}" may be anyone. Make a category from examples.'
        elif names.is_expected(stem) or word.text not in re.split("[ -]", clause.thing.text):
            continue
        elif is_capitalised(text, span) or stem != word.text or _is_ruled_out_place(clause):
            yield f'"{typed}" is judged by its look alone. The index knows no names and no GPS positions.'
        elif stem.isalpha() and not typos.is_english(stem):
            yield f'"{typed}" is not a known English word, so the model may only guess at what it looks like.'


def _is_ruled_out_place(clause: Clause) -> bool:
    return [token.text for token in clause.lead[-2:]] == ["not", "in"]


def _of_the_phrase(clause: Clause, names: Names) -> Iterator[str]:
    phrase, words = clause.thing.text, clause.thing.text.split()
    nouns = [word for word in words if names.is_common(word) and word not in lexicon.COLOURS]
    is_plain = not {"of", "and", "is", "are"} & set(words) and not names.is_common(phrase)
    if re.search(r"\w[- ]free\b", phrase):
        yield f'"{phrase}" is judged by its look alone, which may not show what it is free of.'
    elif clause.negation and len(words) == 1 and (phrase in lexicon.COLOURS or lexicon.is_participle(phrase)):
        yield f'"{phrase}" is ruled out in the whole photo, whatever it is said of.'
    elif clause.is_limited and is_plain and len(words) > 1 and words[0] not in lexicon.COLOURS:
        yield f'"{phrase}" is ruled out or limited as one thing. If a part of it is wanted, put a comma before that.'
    elif is_plain and len(nouns) >= _KEYWORDS:
        yield f'"{phrase}" is looked for as a whole, so a part may be missing. To require each, put commas between.'


def _of_counts(clause: Clause) -> Iterator[str]:
    if count := re.search(rf"\b(?:{lexicon.COUNTS})\b", clause.thing.text):
        yield f'The model does not count things, so "{count[0]}" may not be heeded.'
    for token in clause.lead:
        if token.kind == "amount" and token.text.split()[-1] in ("few", "many", "several", "multiple"):
            yield f'The model does not count things, so "{token.text}" is read as a share of the photo.'
