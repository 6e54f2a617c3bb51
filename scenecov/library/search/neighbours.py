"""Settling the words whose part depends on their neighbours: "little snow" and "little girl", "man riding a horse"."""

from fractions import Fraction

from scenecov.library.search import lexicon
from scenecov.library.search.amounts import Amount
from scenecov.library.search.areas import Place
from scenecov.library.search.lexicon import ALL, ENDLESS, LITTLE, MOSTLY, SOME, TRACE, is_one_of
from scenecov.library.search.line import Token
from scenecov.library.search.place_words import Where

CONTENT = ("word", "fixed", "name")  # the kinds that make up a phrase
_STARTS_A_THING = (*CONTENT, "quoted", "article", "own", "praise", "category", "depends", "lack")
_END = Token("end", None, "", (0, 0))


class _Context:
    def __init__(self, found: list[Token], is_open: bool, notices: list[str]) -> None:
        self.found, self.is_open, self.notices, self.at = list(found), is_open, notices, 0

    def near(self, offset: int) -> Token:
        at = self.at + offset
        return self.found[at] if 0 <= at < len(self.found) else _END

    def settled(self) -> list[Token]:
        steps = {
            "depends": self._depends,
            "amount": self._amount,
            "relation": self._relation,
            "praise": self._praise,
            "far": self._far,
            "own": self._own,
            "of": self._of,
            "purpose": self._purpose,
            "fact": self._fact,
            "name": self._name,
            "word": self._word,
        }
        for at, token in enumerate(self.found):
            self.at = at
            if token.kind in steps:
                self.found[at] = steps[token.kind](token) or token
        return self.found

    def _phrase_ahead(self) -> list[Token]:
        count = 0
        while self.near(count + 1).kind in CONTENT:
            count += 1
        return self.found[self.at + 1 : self.at + 1 + count]

    def _measures_next(self) -> bool:
        """Whether what follows is something that has an amount, as snow has, and a girl has not."""
        after = self.near(1)
        if after.kind in ("name", "quoted"):
            return True
        return len(self._phrase_ahead()) == 1 and after.text in lexicon.STUFF

    def _leave_out(self, token: Token, reason: str) -> Token:
        self.notices.append(f'"{token.text}" is left out: {reason}')
        return token._replace(kind="filler")

    def _depends(self, token: Token) -> Token:
        after = self.near(1)
        if token.text in ("only", "just"):
            return self._only(token)
        if token.text == "all":  # "all sky", but "all buildings" and "all my photos"
            is_amount = after.kind == "name" and not after.text.endswith("s") and self.near(2).kind != "photo"
            return (
                token._replace(kind="amount", value=Amount(ALL, ENDLESS))
                if is_amount
                else token._replace(kind="filler")
            )
        if token.text == "little" and (self._measures_next() or after.kind not in CONTENT):
            return token._replace(kind="amount", value=Amount(TRACE, LITTLE))
        if token.text == "full" and after.kind == "name":
            return token._replace(kind="amount", value=Amount(MOSTLY, ENDLESS))
        return token._replace(kind="word")

    def _only(self, token: Token) -> Token:
        """It fills the photo in "only sky" and "sky only". "only dogs" and "only photos of snow" say no amount."""
        phrase, after = self._phrase_ahead(), self.near(1)
        is_last = after.kind in ("end", "comma", "break", ")")
        thing = phrase[-1] if phrase else self.near(-1) if is_last else after
        can_fill = thing.kind in ("name", "quoted") or is_one_of(thing.text, lexicon.NOUNS | lexicon.STUFF)
        if can_fill and self.near(len(phrase) + 1).kind != "photo":
            return token._replace(kind="amount", value=Amount(ALL, ENDLESS))
        if thing.kind in ("word", "article", "place"):
            return self._leave_out(token, 'other things may be there too. To rule one out, name it with "no".')
        return token._replace(kind="filler")

    def _amount(self, token: Token) -> Token | None:
        before, after = self.near(-1), self.near(1)
        if token.text in ("some", "few", "several") and after.kind == "photo":  # "some photos of boats"
            return token._replace(kind="filler")
        if token.text == "half" and after.kind == "word" and len(self._phrase_ahead()) > 1:
            return token._replace(kind="word")  # "half frozen lake"
        if token.text == "minimal" and after.kind == "word" and not self._measures_next():
            is_plural = after.text.endswith("s") or after.text in ("people", "text")
            return None if is_plural else token._replace(kind="word")  # "minimal background"
        if token.value.unitless and after.kind not in _STARTS_A_THING:
            if token.text == "one":  # "the one with the dog"
                return token._replace(kind="filler")
            if before.kind == "word" and token.text.isdecimal():  # "boeing 747"
                return token._replace(kind="word")
        return None

    def _relation(self, token: Token) -> Token | None:
        if token.value in ("above", "below") and self.near(1).kind not in (*_STARTS_A_THING, "amount", "not"):
            half = Place.band("top" if token.value == "above" else "bottom", Fraction(1, 2))
            return token._replace(kind="place", value=Where([half]))  # "sky above, water below"
        return None

    def _of(self, token: Token) -> Token | None:
        """So that a sentence can say "night shots of a city"."""
        return token._replace(text=f"{self.near(-1).text} of") if self.near(-1).kind == "photo" else None

    def _praise(self, token: Token) -> Token:
        return self._leave_out(token, "the index does not judge photos.")

    def _far(self, token: Token) -> Token:
        return self._leave_out(token, "the index does not know how far away things are.")

    def _purpose(self, token: Token) -> Token:
        """What a photo is "for" is not in it. What someone is "waiting for" may be."""
        count = 0
        while self.near(count + 1).kind in ("article", "own"):
            count += 1
        start = count
        while self.near(count + 1).kind in (*CONTENT, "photo") or self._is_another_purpose(count + 1):
            count += 1
        if token.text == "for" and (count == start or self.near(-1).text in lexicon.VERBS_WITH_FOR):
            return token._replace(kind="tie")
        if token.text == "as" and not is_one_of(self.near(count).text, lexicon.USES):  # "dressed as a pirate"
            return token._replace(kind="word" if count == 0 else "tie")
        words = self.found[self.at : self.at + count + 1]
        self.found[self.at : self.at + count + 1] = [word._replace(kind="filler") for word in words]
        whole = token._replace(text=" ".join(word.text for word in words))
        return self._leave_out(whole, "it is read as a purpose, and not as a thing in the photo.")

    def _is_another_purpose(self, offset: int) -> bool:
        return self.near(offset).kind == "or" and self.near(offset + 1).kind in CONTENT

    def _fact(self, token: Token) -> None:
        if self.is_open and token.text.endswith("0s") and self.near(1).kind in CONTENT:  # "70s car"
            self.notices.append(f'"{token.text}" is read as when the photo was taken. For a style, quote the phrase.')

    def _name(self, token: Token) -> Token | None:
        is_a_verb = token.text == "building" and self.near(1).kind == "article" and self.near(-1).kind != "article"
        return token._replace(kind="link") if self.is_open and is_a_verb else None  # "kids building a snowman"

    def _colour(self, token: Token) -> Token | None:
        """A photo "in colour" is not black and white, and one with "no colour" is."""
        lead = -2 if self.near(-1).text == "in" else -1
        before, after = self.near(lead), self.near(1)
        describes_the_next = after.kind in (*CONTENT, "of") and self.near(len(self._phrase_ahead()) + 1).kind != "photo"
        if describes_the_next or self.near(-1).kind in (*CONTENT, "amount", "of", "article"):
            return None
        if before.kind != "not":
            return token._replace(kind="lack", value=["black and white"])
        self.found[self.at + lead] = before._replace(kind="filler")
        return token._replace(kind="fixed", value="black and white", span=(before.span[0], token.span[1]))

    def _own(self, token: Token) -> Token:
        phrase = self._phrase_ahead()
        if self.is_open and phrase and self.near(len(phrase) + 1).kind != "photo":
            return self._leave_out(token, "to tell yours from any other, make a category from example photos.")
        return token._replace(kind="filler")

    def _word(self, token: Token) -> Token | None:
        before, after = self.near(-1), self.near(1)
        if self.is_open and token.text in ("colour", "color"):
            return self._colour(token)
        if token.text in lexicon.SCENERY:
            if before.kind not in CONTENT and after.kind == "of":  # "a view of the sea"
                return token._replace(kind="filler")
            if not self.is_open:
                return self._leave_out(token, 'this model cannot see it. For the shape, write "landscape orientation".')
        if token.text in ("portrait", "landscape") and not {before.kind, after.kind} & {*CONTENT, "of"}:
            self.notices.append(
                f'"{token.text}" is read as the subject. For the shape, write "{token.text} orientation".'
            )
        if token.text in ("hardly", "barely", "almost", "nearly") and after.value in ("people", ["people"]):
            self.found[self.at + 1] = after._replace(kind="fixed", value="people")  # "anyone", or "nobody"
            return token._replace(kind="amount", value=Amount(0.0, SOME))
        if token.text in ("up", "down", "outside") and after.kind == "article":
            return token._replace(kind="link")
        return token._replace(kind="link") if self._ties_two_things(token) else None

    def _ties_two_things(self, verb: Token) -> bool:
        before, after = self.near(-1), self.near(1)
        if before.kind not in (*CONTENT, "quoted", "not") and before.text not in ("is", "are"):
            return False
        if verb.text in lexicon.VERBS:
            return after.kind in (*_STARTS_A_THING, "amount", "not")
        if verb.text in lexicon.POSTURES:
            is_preposition = after.kind in ("tie", "link", "with", "relation", "place") or after.text in ("up", "down")
            return is_preposition or after.kind == "article" or not self.is_open
        return verb.text.endswith("ing") and verb.text not in ("morning", "evening") and after.kind == "article"


def settled(found: list[Token], is_open: bool, notices: list[str]) -> list[Token]:
    return _Context(found, is_open, notices).settled()
