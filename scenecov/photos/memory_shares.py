"""The memory that large photos share, so that a thread on every core does not read or decode one at once."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

LARGE_FILE = 2**26  # bytes; such a file takes its share before it is read
LARGE_DECODE = 2**27  # bytes; a 12-megapixel HEIC stays below it
_TOTAL = 1_500_000_000  # a photo that needs more goes alone
_PATIENCE = 20  # seconds, for which a thread waits while no share is being worked on


class _Ledger:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.amounts: dict[object, int] = {}
        self.working = 0

    def take(self, key: object, amount: int) -> None:
        def has_room() -> bool:
            return not self.amounts or sum(self.amounts.values()) + amount <= _TOTAL

        with self.changed:
            while not self.changed.wait_for(has_room, _PATIENCE):
                if not self.working:  # the files that hold the memory may be kept until this one is read
                    break
            self.amounts[key] = amount

    def give_back(self, key: object) -> None:
        with self.changed:
            self.amounts.pop(key, None)
            self.changed.notify_all()

    @contextmanager
    def at_work(self) -> Iterator[None]:
        with self.changed:
            self.working += 1
        try:
            yield
        finally:
            with self.changed:
                self.working -= 1


_ledger, _latest = _Ledger(), threading.local()


def _start_afresh() -> None:
    """A forked child has none of the threads that would give back."""
    global _ledger
    _ledger = _Ledger()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


class Share:
    """Waits until there is room for ``amount`` bytes, and holds it until it is released or dropped."""

    def __init__(self, amount: int) -> None:
        if release_earlier := getattr(_latest, "release", None):  # a thread never waits for itself
            release_earlier()
        key = object()
        self.release = _latest.release = weakref.finalize(self, _ledger.give_back, key)
        self.at_work = _ledger.at_work
        _ledger.take(key, amount)

    @property
    def is_held(self) -> bool:
        return self.release.alive

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """In another process it is None."""
        return type(None), ()
