"""What the page's controls do to a query: each changes its own part, and leaves the other words as they were typed."""

import re
from collections.abc import Callable, Collection, Sequence

from scenecov.errors import InputError
from scenecov.library.search.conditions import all_of
from scenecov.library.search.lexicon import ENDLESS
from scenecov.library.search.line import Token
from scenecov.library.search.own_categories import OwnCategory
from scenecov.library.search.parser import Language, Part, QueryError, spell
from scenecov.library.search.typed import Span, split, tokens
from scenecov.library.search.units import units

_JOINTS = r"(?:[\s,;&]|\b(?:and|with|but)\b)+"
_MOST_COMMAS = 20  # that are tried as the end of what can be read


def readable_parts(language: Language, text: str) -> list[Part]:
    """Those of the text; if it cannot be read, those of its start and its end, as far as they can."""
    start, _, end = _divided(language, text)
    return [*_parts(language, start), *_parts(language, end)]


def without(language: Language, text: str, spelled: str) -> str:
    return _rewritten(language, text, lambda part: part.text == spelled, "")


def with_amount(language: Language, text: str, concept: str, low: int, high: int) -> str:
    """From ``low`` to ``high`` percent of a concept, in place of any other amount of it in the whole photo."""
    if concept not in language.concepts or low >= high:
        raise InputError(f"A search cannot ask for {low} to {high}% of {concept!r}.")
    share = language.names.concepts[concept].within(low / 100, ENDLESS if high == 100 else high / 100)
    added = "" if (low, high) == (0, 100) else spell(share)
    return _rewritten(language, text, lambda part: part.concept == concept and part.low is not None, added)


def with_category_switched(language: Language, text: str, name: str) -> str:
    """A photo may be of any of the categories that are on."""
    chosen = {category for part in readable_parts(language, text) for category in part.categories} ^ {name}
    titles = [title for category, title in language.names.titles.items() if category in chosen]
    added = " or ".join(f"category {title}" for title in titles)
    return _rewritten(language, text, lambda part: bool(part.categories), added)


def with_category_renamed(language: Language, text: str, name: str, to: str) -> str:
    """Wherever it names that category of the user's. ``language`` is the one from before the renaming."""
    try:
        found = units(split(text), language.names)
    except QueryError:
        return text
    return _replaced(text, {unit.span: to for unit in found if _own_category(language, unit) == name})


def _own_category(language: Language, unit: Token) -> str | None:
    """The one that it names. Quotes make free text of a name only where the model has any."""
    meaning = None
    if unit.kind == "name":
        meaning = unit.value
    elif unit.kind == "category name" or (unit.kind == "quoted" and language.words is None):
        meaning = language.names.categories.get(tokens(unit.value))
    return meaning.term.name if meaning and isinstance(meaning.term, OwnCategory) else None


def fixes(text: str, error: QueryError) -> list[dict[str, str]]:
    """The query with each suggestion in place of the word that was not understood."""
    whole_word = re.compile(rf"(?<![^\W_]){re.escape(error.word)}(?![^\W_])", re.IGNORECASE)
    if not error.word or not whole_word.search(text):
        return []
    return [{"word": word, "q": word.join(whole_word.split(text))} for word in error.suggestions]


def _parts(language: Language, text: str) -> list[Part]:
    """Here "no sand or rocks" is two parts with one span, since each has a control."""
    return [Part.of(condition, span) for whole, span in language.read(text).pieces for condition in all_of(whole)]


def _spelled_parts(language: Language, text: str) -> set[str] | None:
    """None if the text cannot be read."""
    try:
        return {part.text for part in _parts(language, text)}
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

    Words lean on each other: after "no sand", a bare "rocks or snow" would be ruled out too. So if the plain change
    alters another part, the parts are set apart by semicolons; and if that does not do, all are spelled out.
    """
    parts, additions = _parts(language, text), [part.text for part in _parts(language, added)]
    dropped, kept = list(filter(is_dropped, parts)), [part.text for part in parts if not is_dropped(part)]
    spans = _new_words(parts, dropped, added)
    appended = "" if dropped else added
    in_place = _joined(", ", [_replaced(text, spans).rstrip(","), appended])
    every_span = dict.fromkeys(part.span for part in parts)
    set_apart = _joined("; ", [*(spans.get(span, text[slice(*span)]) for span in every_span), appended])
    for edited in (in_place, set_apart):
        if _spelled_parts(language, edited) == {*kept, *additions}:
            return edited
    return _joined(", ", [*kept, *additions])


def _new_words(parts: Sequence[Part], dropped: Sequence[Part], added: str) -> dict[Span, str]:
    """For each span that loses a part: those that stay, spelled out, and ``added`` in place of the first to go."""

    def words_for(part: Part) -> str:
        if part not in dropped:
            return part.text
        return added if part is dropped[0] else ""

    spans = {part.span for part in dropped}
    return {span: _joined(", ", [words_for(part) for part in parts if part.span == span]) for span in spans}


def _replaced(text: str, spans: dict[Span, str]) -> str:
    """Where a span is left with no words, the comma or "and" that led to it goes too."""
    for (start, end), words in sorted(spans.items(), reverse=True):
        before, after = text[:start], text[end:]
        if words:
            text = before + words + after
        elif before.strip():
            text = re.sub(f"{_JOINTS}$", "", before, flags=re.IGNORECASE) + after
        else:
            text = re.sub(f"^{_JOINTS}", "", after, flags=re.IGNORECASE)
    return text.strip()


def _joined(joint: str, pieces: Collection[str]) -> str:
    return joint.join(filter(None, pieces))
