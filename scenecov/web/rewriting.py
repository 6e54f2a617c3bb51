"""What the page's controls do to a query: each changes its own part, and leaves the other words as they were typed."""

import re
from collections.abc import Callable, Sequence

from scenecov.errors import InputError
from scenecov.library import QueryError
from scenecov.library.search.conditions import Share
from scenecov.library.search.lexicon import ENDLESS
from scenecov.library.search.parser import Language, Part, spell
from scenecov.web.wording import titles

_JOINT = r"(?:[\s,;&]|\b(?:and|with|but|or|nor)\b)"
_MOST_COMMAS = 20  # that are tried as the end of what can be read


def readable_parts(language: Language, text: str) -> list[Part]:
    """Those of the text; if it cannot be read, those of its start and its end, as far as they can."""
    start, _, end = _divided(language, text)
    return [*language.parts(start), *language.parts(end)]


def without(language: Language, text: str, spelled: str) -> str:
    return _rewritten(language, text, lambda part: part.text == spelled, "")


def with_amount(language: Language, text: str, concept: str, low: int, high: int) -> str:
    """From ``low`` to ``high`` percent of a concept, in place of any other amount of it."""
    if concept not in language.concepts or low >= high:
        raise InputError(f"A search cannot ask for {low} to {high}% of {concept!r}.")
    share = Share(concept, language.concepts.index(concept), low / 100, ENDLESS if high == 100 else high / 100)
    added = "" if (low, high) == (0, 100) else spell(share)
    return _rewritten(language, text, lambda part: part.concept == concept and not part.free, added)


def with_category_switched(language: Language, text: str, name: str) -> str:
    """A photo may be of any of the categories that are on."""
    chosen = {category for part in readable_parts(language, text) for category in part.categories} ^ {name}
    added = " or ".join(f"category {title}" for category, title in titles(language).items() if category in chosen)
    return _rewritten(language, text, lambda part: bool(part.categories), added)


def fixes(text: str, error: QueryError) -> list[dict[str, str]]:
    """The query with each suggestion in place of the word that was not understood."""
    whole_word = re.compile(rf"(?<![^\W_]){re.escape(error.word)}(?![^\W_])", re.IGNORECASE)
    if not error.word or not whole_word.search(text):
        return []
    return [{"word": word, "q": word.join(whole_word.split(text))} for word in error.suggestions]


def _spelled_parts(language: Language, text: str) -> set[str] | None:
    """None if the text cannot be read."""
    try:
        return {part.text for part in language.parts(text)}
    except QueryError:
        return None


def _divided(language: Language, text: str) -> tuple[str, str, str]:
    """At its commas: the longest start that can be read, what cannot, and the longest end that can."""
    if _spelled_parts(language, text) is not None:
        return "", "", text
    commas = [found.start() for found in re.finditer(",", text)]
    start = next((at for at in reversed(commas[:_MOST_COMMAS]) if _spelled_parts(language, text[:at])), 0)
    later = [at for at in commas[-_MOST_COMMAS:] if at > start]
    end = next((at for at in later if _spelled_parts(language, text[at + 1 :])), len(text))
    return text[:start], text[start:end].strip(", "), text[end + 1 :]


def _rewritten(language: Language, text: str, is_dropped: Callable[[Part], bool], added: str) -> str:
    start, unread, end = _divided(language, text)
    pieces = _edited(language, start, is_dropped, ""), unread, _edited(language, end, is_dropped, added)
    return ", ".join(filter(None, pieces))


def _edited(language: Language, text: str, is_dropped: Callable[[Part], bool], added: str) -> str:
    """The least change that reads as it should.

    Words lean on each other: in "no rocks or snow", the "no" serves both. So a part whose reading would change is
    spelled out in its place, and if that does not do, all of them are.
    """
    parts = language.parts(text)
    dropped, kept = [part for part in parts if is_dropped(part)], [part for part in parts if not is_dropped(part)]
    additions = [part.text for part in language.parts(added)]
    wanted = {*(part.text for part in kept), *additions}
    touched = list(dropped)
    for _ in range(len(parts) + 1 if wanted else 0):
        edited = _with_spans_replaced(text, parts, touched, dropped, added)
        if (found := _spelled_parts(language, edited)) == wanted:
            return edited
        if not (lost := [part for part in kept if part.text not in (found or ()) and part not in touched]):
            break
        touched.append(lost[0])
    return ", ".join([*(part.text for part in kept), *additions])


def _with_spans_replaced(
    text: str, parts: Sequence[Part], touched: Sequence[Part], dropped: Sequence[Part], added: str
) -> str:
    """Where ``touched`` parts stand, the first dropped one becomes ``added``, and those that stay are spelled out."""
    for start, end in reversed(_merged([part.span for part in touched], [part.span for part in parts])):
        within = [part for part in parts if start <= part.span[0] and part.span[1] <= end]
        words = [added if part in dropped[:1] else part.text for part in within if part not in dropped[1:]]
        text = _joined(text[:start], ", ".join(filter(None, words)), text[end:])
    return text.strip() if dropped else ", ".join(filter(None, [text.strip(" ,"), added]))


def _merged(spans: Sequence[tuple[int, int]], others: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """``spans`` in order, each grown by the ``others`` that overlap it."""
    runs: list[tuple[int, int]] = []
    for start, end in sorted(others):
        if runs and start < runs[-1][1]:
            runs[-1] = runs[-1][0], max(end, runs[-1][1])
        else:
            runs.append((start, end))
    return [(start, end) for start, end in runs if any(start <= span[0] and span[1] <= end for span in spans)]


def _joined(before: str, middle: str, after: str) -> str:
    """With no ``middle``, the comma or "and" that led to it goes too."""
    if middle:
        return re.sub(r"\s+n?or\s+$", ", ", before) + middle + after
    if not before.strip():
        return re.sub(f"^{_JOINT}+", "", after, flags=re.IGNORECASE)
    return re.sub(f"{_JOINT}+$", "", before, flags=re.IGNORECASE) + after
