"""A million made-up rows: query times, one-shot commands, memory and the page's server.

python benchmarks/collection.py PHOTOS OUT
"""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from urllib.request import HTTPCookieProcessor, build_opener

import psutil
from held_out import print_markdown

import scenecov

WORDS = "mountains with lots of foliage, no rocks"


def milliseconds(work: Callable[[], object], repeats: int = 7) -> str:
    def once() -> float:
        started = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - started)

    first = once()
    return f"{median(once() for _ in range(repeats)):,.0f} ms (first {first:,.0f})"


def command(*arguments: object) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def served(index: Path, rows: list[list[str]]) -> None:
    arguments = [sys.executable, "-m", "scenecov.cli", "serve", "--index", str(index), "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        link, memory, browser = server.stdout.readline().strip(), [], build_opener(HTTPCookieProcessor())
        browser.open(link).close()  # its token becomes a cookie

        def ask(query: str) -> bytes:
            return browser.open(f"{link.partition('?')[0]}api/search?{query}").read()

        try:
            rows.append(["The page's search, 60 results", milliseconds(lambda: ask("q=sky+at+the+top,+water"))])
            for _ in range(3):
                with ThreadPoolExecutor(6) as tabs:
                    list(tabs.map(ask, ["q=sky+at+the+top,+water", "q=no+sky", "paint=sky:fffff"] * 50))
                memory.append(f"{psutil.Process(server.pid).memory_info().rss / 1e6:,.0f}")
        finally:
            server.terminate()
    rows.append(["The server's MB, after each 150 searches from six tabs", ", ".join(memory)])


def main(photos: Path, index: Path) -> None:
    library = scenecov.Library(index)
    if not library.store.database.exists:
        grow = "import sys, scenecov; from scenecov.timing.library_cases import add_made_up_rows as add; "
        grow += "l = scenecov.Library(sys.argv[1]); l.index(sys.argv[2], 'fast'); add(l, 10**6 - len(l))"
        command("-c", grow, index, photos)()
    example, made_up = library.store.files.paths(1)[0], library.folders[0] / "made-up"
    searches = {
        "By amounts": {"words": WORDS},
        "By places": {"words": "sky at the top, water on the left"},
        "By example": {"like": example},
        "Words, example and dates": {"words": "lots of sky", "like": example, "after": "2010"},
        "Within a folder of 1,000": {"words": WORDS, "folder": made_up / "0500"},
        "Within a folder of nearly all": {"words": WORDS, "folder": made_up},
    }
    rows = [[title, milliseconds(lambda query=query: library.search(**query))] for title, query in searches.items()]
    rows.append(["That process's memory", f"{psutil.Process().memory_info().rss / 1e6:,.0f} MB"])
    search = "-m", "scenecov.cli", "search", "--index", index
    rows.append(["`scenecov search WORDS`", milliseconds(command(*search, WORDS), 3)])
    rows.append(["`scenecov search --like PHOTO`", milliseconds(command(*search, "--like", example), 3)])
    rows.append(["`import torch` alone, which neither does", milliseconds(command("-c", "import torch"), 3)])
    served(index, rows)
    print_markdown([f"{len(library):,} photos", ""], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
