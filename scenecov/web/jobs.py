"""The background work that applies or undoes a lesson."""

import secrets
import threading
import time
from collections.abc import Callable
from typing import Any

from scenecov.errors import InputError
from scenecov.library.records import Progress
from scenecov.terminal import printable


class Jobs:
    """One job at a time. ``latest`` has its id, how far it is, and once it has ended any error."""

    def __init__(self) -> None:
        self.latest: dict[str, Any] | None = None
        self._busy = threading.Lock()

    def start(self, kind: str, work: Callable[[Progress], None]) -> dict[str, str]:
        """Returns its kind and its id, which a server that is started again does not know."""
        if not self._busy.acquire(blocking=False):
            raise InputError("A lesson is being applied. Wait until it is done.")
        job = {"id": secrets.token_hex(8), "kind": kind}
        self.latest = job | {"running": True, "done": 0, "total": 0}
        threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        return job

    def _run(self, job: dict[str, str], work: Callable[[Progress], None]) -> None:
        started, ending = time.monotonic(), {"error": "It failed; the server's terminal says why."}

        def tell(stage: str, done: int, total: int) -> None:
            left = (time.monotonic() - started) * (total - done) / done
            self.latest = job | {"running": True, "done": done, "total": total, "left": left}

        try:
            work(tell)
            ending = {}
        except (InputError, OSError, MemoryError) as error:
            ending = {"error": printable(error)}
        finally:
            self.latest = job | {"running": False, **ending}
            self._busy.release()
