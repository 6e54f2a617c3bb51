"""Time and memory at ten times the photos, from an empty cache: python benchmarks/scaling.py OUT"""

import os
import subprocess
import sys
import time
from pathlib import Path

from held_out import print_markdown

from scenecov.data.demo import write_demo


def cost(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and its peak memory in MB. For Linux."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1e3


if __name__ == "__main__":
    out, costs = Path(sys.argv[1]), {}
    for count in (1200, 12_000):
        home = out / str(count)
        write_demo(home, count // 6)
        one_fold = "data=masks", f"data.root={home}", "data.categories=folder", "max_folds=1", "save_model=false"
        for number, settings in enumerate(["classifier=context side_by_side=false", "classifier=svm memory_gb=0"]):
            places = f"cache_dir={home}/cache{number}", f"output_dir={home}/run{number}"
            costs.setdefault(f"`{settings}`", []).append(cost("scenecov.train", *one_fold, *places, *settings.split()))
        indexing = "index", home / "images", "--model", "fast", "--index", home / "index"
        costs.setdefault("`index --model fast`", []).append(cost("scenecov.cli", *indexing))
    rows = [
        [name, *(f"{s:.1f} s, {mb:,.0f} MB" for s, mb in both), f"{both[1][0] / both[0][0]:.1f}×"]
        for name, both in costs.items()
    ]
    print_markdown(["", "1,200 photos", "12,000 photos", "Time"], rows)
