"""What no pixel can prove, such as the "italy" of "church in italy". It helps to rank, and is no condition."""

from scenecov.library.search import lexicon, typos
from scenecov.library.search.line import Token
from scenecov.library.search.names import Names
from scenecov.library.search.things import is_free
from scenecov.library.search.typed import is_capitalised

_LEADS = ("in", "from", "at", "to", "near", "around")


def _is_place_name(thing: Token, has_article: bool, text: str, names: Names) -> bool:
    """A common noun has a plural, and mostly an article. A name has neither, unless it has a capital or is listed."""
    last = thing.text.split()[-1]
    if any(f" {thing.text}".endswith(f" {name}") for name in lexicon.PLACE_NAMES):
        return True
    if is_capitalised(text, thing.span):
        return not names.is_expected(thing.text)
    if has_article or names.is_expected(last) or last in lexicon.STUFF or not last.isalpha():
        return False
    return not typos.is_inflected(last)


def _place_name_end(found: list[Token], at: int, text: str, names: Names) -> int:
    """Where "in rome, italy" or "from the alps or norway" ends, if one starts ``at`` this token."""
    end = at
    while end < len(found) - 1 and found[end].text in (_LEADS if end == at else (*_LEADS, "or", "and", ",")):
        has_article = found[end + 1].kind == "article"
        thing = end + 1 + has_article
        if thing == len(found) or not is_free(found[thing]):
            break
        if not _is_place_name(found[thing], has_article, text, names):
            break
        end = thing + 1
    return end


def without_unseen(found: list[Token], text: str, names: Names, notices: list[str]) -> tuple[list[Token], str]:
    """The tokens but for place names and words such as "trip", and the words of those, for the sentence."""
    kept, unseen, at = list[Token](), list[Token](), 0
    while at < len(found):
        is_occasion = is_free(found[at]) and lexicon.is_one_of(found[at].text, lexicon.OCCASIONS)
        end = at + 1 if is_occasion else _place_name_end(found, at, text, names)
        before = [token.kind for token in kept if token.kind not in ("filler", "photo", "article")][-1:]
        if end == at or before in (["not"], ["or"], ["amount"]):
            kept.append(found[at])
            end = at + 1
        else:
            unseen += found[at:end]
        at = end
    notices += [
        f'"{token.text}" only helps to rank: the index has no GPS positions, and cannot tell where or why a photo was '
        "taken. To require its look, put it in quotes."
        for token in unseen
        if is_free(token)
    ]
    return kept, " ".join(token.text for token in unseen).replace(" ,", ",")
