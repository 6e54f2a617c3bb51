"""All that an index keeps, and all of its SQL. Its methods speak of photos, files and labels."""

from scenecov.library.store.index_store import Store

__all__ = ["Store"]
