"""A person's photo collection: its index, the query language, and teaching. Searching imports no torch."""

from scenecov.library.facade import Library
from scenecov.library.query import QueryError
from scenecov.library.records import Match, Matches, Summary

__all__ = ["Library", "Match", "Matches", "QueryError", "Summary"]
