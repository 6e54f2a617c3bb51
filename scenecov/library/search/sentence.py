"""The sentence that helps to rank: the wanted things, with the words that tie them and that no condition tests."""

from scenecov.library.search.clauses import Clause
from scenecov.library.search.grammar import TIES
from scenecov.library.search.line import Token
from scenecov.library.search.own_categories import OwnCategory
from scenecov.library.search.word_share import WordShare

_SPOKEN = (*TIES, "article", "and", "or", "relation")


def sentence(clauses: list[Clause], unseen: str) -> str:
    """Nothing, unless there are ``unseen`` words to end it, or such words tie two wanted things, one of them free."""
    wanted = [c for c in clauses if not c.is_limited and not isinstance(c.thing.value.term, OwnCategory)]
    is_tied = any(token.kind in TIES for clause in wanted[1:] for token in _lead(clause))
    if not unseen and not (is_tied and any(isinstance(clause.thing.value.term, WordShare) for clause in wanted)):
        return ""
    words = [clause.thing.text for clause in wanted[:1]]
    for clause in wanted[1:]:
        words += [" ".join(token.text for token in _lead(clause)) or "and", clause.thing.text]
    return " ".join([*words, unseen]).strip().replace(" w / ", " with ")


def _lead(clause: Clause) -> list[Token]:
    """The words before a thing, less the "of" of an amount."""
    lead = [token for token in clause.lead if token.kind in _SPOKEN]
    if any(token.kind == "amount" for token in clause.lead):
        return [token for token in lead if token.kind not in ("of", "article")]
    return lead


def untested(clauses: list[Clause]) -> list[str]:
    """Notices for a query with no sentence, whose words such as "behind" then count for nothing."""
    links = [token.text for clause in clauses for token in clause.lead if token.kind == "link"]
    advice = 'Places can be compared with "above", "below", "left of" and "right of", between concepts or free words.'
    return [f'"{" ".join(links)}" is not tested: the things may lie anywhere. {advice}'] if links else []
