"""The refusal of a query."""

from collections.abc import Sequence

from scenecov.errors import InputError


class QueryError(InputError):
    """A query that cannot be read. ``suggestions`` may stand in for ``word``."""

    def __init__(self, message: str, word: str = "", suggestions: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.word, self.suggestions = word, list(suggestions)
