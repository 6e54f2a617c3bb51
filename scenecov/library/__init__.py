"""A person's photo collection: its index, the query language, and teaching. Searching imports no torch."""

from scenecov.library.collection import Library
from scenecov.library.records import Match, Matches, Summary
from scenecov.library.search.parser import QueryError

__all__ = ["Library", "Match", "Matches", "QueryError", "Summary"]
