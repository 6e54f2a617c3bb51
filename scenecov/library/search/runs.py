"""Where words with no comma between them are a list all the same: "b&w street", "no people beach"."""

from scenecov.library.search import lexicon, typos
from scenecov.library.search.line import Token
from scenecov.library.search.names import Names
from scenecov.library.search.neighbours import CONTENT


def said(token: Token) -> str:
    return token.value if token.kind == "fixed" else token.text


def _is_plural(word: str, names: Names) -> bool:
    if word in lexicon.SINGULARS:
        return True
    if not word.endswith("s") or word.endswith(("ss", "'s")) or word in lexicon.PLURAL_MODIFIERS:
        return False
    return any(names.is_expected(one) or typos.is_english(one) for one in lexicon.singulars(word) - {word})


def _is_style(token: Token) -> bool:
    return said(token) in lexicon.STYLES


def _is_two_coloured(run: list[Token], notices: list[str]) -> bool:
    """Whether "black and white" is said of the thing after it, and not of the photo."""
    if len(run) == 1 or said(run[0]) != "black and white" or not run[0].text.startswith("black"):
        return False
    thing = " ".join(map(said, run[1:]))
    if lexicon.is_one_of(run[-1].text, lexicon.TWO_COLOURED):
        notices.append(f'"black and white" is read as the colours of "{thing}". For the photo\'s, write b&w {thing}.')
        return True
    notices.append(f'"black and white" is read as a photo with no colour. For the colours of "{thing}", quote it all.')
    return False


def listed_in(run: list[Token], is_measured: bool, names: Names, notices: list[str]) -> list[list[Token]]:
    """A style is of the whole photo. And where a "no" or an amount leads the run, it ends with the first plural."""
    if _is_two_coloured(run, notices):
        return [run]
    parts = [[run[0]]]
    for token in run[1:]:
        before = parts[-1][-1]
        if before.kind in CONTENT and token.kind in CONTENT:
            ends_the_measured = is_measured and len(parts) == 1 and _is_plural(said(before), names)
            goes_on = lexicon.is_participle(token.text) or token.text in lexicon.AFTER_A_NOUN
            if _is_style(before) or _is_style(token) or (ends_the_measured and not goes_on):
                parts.append([])
        parts[-1].append(token)
    return parts
