"""From the words between the grammar to things: names, and with an open model free phrases."""

from dataclasses import replace
from itertools import groupby, pairwise

from scenecov.library.search import lexicon
from scenecov.library.search.conditions import Category, Share
from scenecov.library.search.lexicon import is_one_of
from scenecov.library.search.line import Token
from scenecov.library.search.names import Meaning, Names
from scenecov.library.search.neighbours import CONTENT
from scenecov.library.search.query_error import QueryError
from scenecov.library.search.runs import listed_in, said
from scenecov.library.search.word_share import WordShare

THINGS = ("thing", "exact thing")
_INNER = ("of", "is", "are", "that", "which", "who", "very", "really", "a", "an", "the")
_VIEWPOINTS = lexicon.listed(
    "inside, inside of, under, beneath, underneath, through, above, below, behind, before, after"
)


def is_free(token: Token) -> bool:
    """Whether it is free text that is not in quotes."""
    return token.kind == "thing" and isinstance(token.value.term, WordShare)


def _is_users(token: Token) -> bool:
    return token.kind == "name" and token.value.is_users


def _is_refined(token: Token, names: Names) -> bool:
    """Whether it is a taught concept whose name the model knows as a word too, as it does "cow" and not "Rex"."""
    return _is_users(token) and isinstance(token.value.term, Share) and names.is_common(token.text)


def _joins(before: Token, between: list[Token], after: Token) -> bool:
    """Whether words of the grammar lie within a phrase: "flock of birds", "sky is blue", "red and white"."""
    texts = [token.text for token in between]
    if after.kind not in CONTENT or _is_users(before) or _is_users(after):
        return False
    if texts in (["and"], ["&"]):
        return before.text in lexicon.COLOURS and after.text in lexicon.COLOURS
    if texts[0] == "of":
        return not before.kind == after.kind == "name"
    return texts[-1] in ("is", "are", "very", "really") and after.kind == "word"


def _run_end(found: list[Token], start: int, is_open: bool) -> int:
    end = start + 1
    while end < len(found):
        after = end + 1 if found[end].kind == "and" else end
        while after < len(found) - 1 and found[after].text in _INNER and found[after].kind not in CONTENT:
            after += 1
        if found[end].kind in CONTENT:
            end += 1
        elif is_open and end < after < len(found) and _joins(found[end - 1], found[end:after], found[after]):
            end = after + 1
        else:
            break
    return end


def _is_list_of_names(run: list[Token]) -> bool:
    """As "sky water" is, and "snowy road" and "flower field" are not."""
    text = " ".join(token.text for token in run)
    is_described = any(token.text in lexicon.ADJECTIVES for token in run[:-1])
    return all(token.kind == "name" for token in run) and not is_described and not is_one_of(text, lexicon.COMPOUNDS)


def _phrases(run: list[Token]) -> list[list[Token]]:
    """A run is one phrase, but for the user's own names and lists without commas, such as "mountains lake"."""
    found = [[run[0]]]
    for before, token in pairwise(run):
        is_plural = before.text.endswith("s") and before.text != "grass" and is_one_of(before.text, lexicon.NOUNS)
        if _is_users(before) or _is_users(token) or (is_plural and is_one_of(token.text, lexicon.NOUNS)):
            found.append([])
        found[-1].append(token)
    return [part for phrase in found for part in ([[t] for t in phrase] if _is_list_of_names(phrase) else [phrase])]


class _Things:
    def __init__(self, found: list[Token], names: Names, notices: list[str]) -> None:
        self.names, self.notices, self.made = names, notices, list[Token]()
        self.refined = {token.span for token in found if _is_refined(token, names)}
        self.found = [self._as_built_in(token) if token.span in self.refined else token for token in found]

    def _as_built_in(self, name: Token) -> Token:
        """So that "brown cow" is one phrase, as "blue sky" is."""
        return name._replace(value=name.value._replace(is_users=False))

    def read(self) -> list[Token]:
        at, is_open = 0, self.names.words is not None
        while at < len(self.found):
            token, end = self.found[at], at + 1
            if token.kind in CONTENT:
                end = _run_end(self.found, at, is_open)
                self._add_list(self.found[at:end], end)
            elif token.kind == "quoted":
                meaning = Meaning(self.names.free(token.value)) if is_open else self.names.meaning(token.value)
                self.made.append(self._thing([token], meaning)._replace(kind="exact thing", text=token.value))
            elif token.kind == "lack":
                self._add_lack(token, token.value)
            elif token.kind == "category":
                end = self._add_category(at)
            else:
                self.made.append(token)
            at = end
        if any(map(is_free, self.made)):
            return [self._everyday(at) for at in range(len(self.made))]
        return self.made

    def _everyday(self, at: int) -> Token:
        """Beside free text, as in "sheep in a field", a field is any field. With an amount it is still the concept."""
        token = self.made[at]
        if token.kind != "thing" or token.text not in lexicon.EVERYDAY or token.value.is_users:
            return token
        before = [other.kind for other in self.made[:at] if other.kind != "of"][-1:]
        after = [other.kind for other in self.made[at + 1 :] if other.kind != "("][:1]
        return token if "amount" in before + after else token._replace(value=Meaning(self.names.free(token.text)))

    def _add_list(self, run: list[Token], end: int) -> None:
        """With the commas that were left out, and in brackets if it is one of some choices."""
        before = [token.kind for token in self.made if token.kind not in ("of", "filler", "article")][-1:]
        is_measured = before in (["not"], ["amount"]) or (before == ["or"] and self._is_in_a_list_of_no())
        parts = listed_in(run, is_measured, self.names, self.notices) if self.names.words else [run]
        is_a_choice = len(parts) > 1 and before == ["or"] and not is_measured
        self.made += [Token("(", None, "", run[0].span)] * is_a_choice
        for number, part in enumerate(parts):
            self.made += [Token("break" if before == ["or"] else "comma", None, "", part[0].span)] * (number > 0)
            self._add_run(self._without_empty(part), end)
        self.made += [Token(")", None, "", run[-1].span)] * is_a_choice

    def _is_in_a_list_of_no(self) -> bool:
        kinds = [token.kind for token in self.made if token.kind not in (*THINGS, "or", "comma", "amount", "article")]
        return kinds[-1:] == ["not"]

    def _thing(self, phrase: list[Token], meaning: Meaning) -> Token:
        text = " ".join(map(said, phrase))
        if isinstance(meaning.term, Category) and self.names.words is None:
            meaning = meaning._replace(term=replace(meaning.term, word=text))
        return Token("thing", meaning, text, (phrase[0].span[0], phrase[-1].span[1]))

    def _add_lack(self, token: Token, lacked: list[str]) -> None:
        things = [self._thing([token._replace(text=word)], self.names.meaning(word)) for word in lacked]
        self.made.append(token._replace(kind="lack", value=things))

    def _without_empty(self, run: list[Token]) -> list[Token]:
        """An empty beach has no people, and an empty road no cars either. An empty glass is a thing of its own."""
        if run[0].text not in ("empty", "deserted") or not is_one_of(run[-1].text, lexicon.PLACES_FOR_PEOPLE):
            return run
        self._add_lack(run[0], ["people", "cars"] if is_one_of(run[-1].text, lexicon.ROADS) else ["people"])
        return run[1:]

    def _add_category(self, at: int) -> int:
        word, end = self.found[at], at + 1
        end += [token.text for token in self.found[end : end + 1]] == [":"]
        if end == len(self.found) or self.found[end].kind != "category name":
            raise QueryError(f'Expected a category after "{word.text}". {self.names.category_listing()}')
        name = self.found[end]
        category = self.names.category(name.value, partly=word.text.startswith("partly"))
        self.made.append(Token("exact thing", Meaning(category), name.text, (word.span[0], name.span[1])))
        return end + 1

    def _add_run(self, run: list[Token], end: int) -> None:
        if self.names.words is None:
            things = [self._thing([t], t.value if t.kind == "name" else self.names.meaning(said(t))) for t in run]
        else:
            things = [
                self._open_thing(phrase) for phrase in _phrases(self._viewpoint(run) + run + self._noun(run, end))
            ]
            things[-1] = things[-1]._replace(span=(things[-1].span[0], run[-1].span[1]))
            self._mind_own_names(things)
        for number, (_, same) in enumerate(groupby(things, lambda thing: str(thing.value.term))):  # "desert dunes"
            first, *others = same
            thing = first._replace(span=(first.span[0], others[-1].span[1])) if others else first
            self.made += [Token("adjoins", None, "", thing.span), thing] if number else [thing]

    def _mind_own_names(self, things: list[Token]) -> None:
        """Say so where one of the user's names has parted a phrase."""
        for pair in pairwise(things):
            own = next((thing.text for thing in pair if thing.value.is_users), None)
            if own and any(map(is_free, pair)):
                both = " ".join(thing.text for thing in pair)
                self.notices.append(f'"{both}" is two things, since "{own}" is your own name. For one, quote it all.')

    def _open_thing(self, phrase: list[Token]) -> Token:
        if len(phrase) == 1 and phrase[0].kind == "name":
            return self._thing(phrase, phrase[0].value)
        text = self.names.unglued(" ".join(map(said, phrase)))
        for name in (token.text for token in phrase if token.span in self.refined):
            self.notices.append(f'"{text}" is one free phrase. To use what you taught, set "{name}" apart by a comma.')
        return self._thing(phrase, Meaning(self.names.free(text)))._replace(text=text)

    def _viewpoint(self, run: list[Token]) -> list[Token]:
        """Take back a preposition that has no thing before it, since it is part of this one: "inside a church"."""
        start = len(self.made) - 1
        start -= start > 0 and self.made[start].kind == "article"
        if start < 0 or self.made[start].text not in _VIEWPOINTS or _is_users(run[0]):
            return []
        if any(token.kind in THINGS for token in self.made):
            return []
        self.made, taken = self.made[:start], self.made[start:]
        return taken

    def _noun(self, run: list[Token], end: int) -> list[Token]:
        """What the colour of "red or blue car" belongs to."""
        if len(run) > 1 or run[0].text not in lexicon.COLOURS:
            return []
        while end + 1 < len(self.found) and self.found[end].kind in ("or", "comma"):
            if self.found[end + 1].text not in lexicon.COLOURS:
                break
            start, end = end + 1, _run_end(self.found, end + 1, is_open=True)
            if end > start + 1:
                return self.found[start + 1 : end]
        return []


def things(found: list[Token], names: Names, notices: list[str]) -> list[Token]:
    """The tokens, with a "thing" for each phrase. "adjoins" stands between two that no word parts."""
    return _Things(found, names, notices).read()
