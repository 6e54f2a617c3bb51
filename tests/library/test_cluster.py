"""Indexing on a local Ray cluster of two workers, kept on 127.0.0.1."""

import sys

import pytest
from helpers import assert_same_index, python

from scenecov import InputError, Library
from scenecov.data.demo import write_demo

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="kills workers by their Linux process titles")
pytest.importorskip("ray")

SCRIPT = """
import contextlib, sys
import psutil, ray
import scenecov
from scenecov.library import cluster

cluster._BLOCK, killed = 8, []
started = ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=2**28)
address = started.address_info["address"]
assert address.startswith("127.0.0.1:")

def kill_a_worker(stage, done, total):
    for process in psutil.Process().children(recursive=True) if stage == "Indexing" and not killed else []:
        with contextlib.suppress(psutil.Error):  # Ray's idle processes come and go
            if "_Worker" in " ".join(process.cmdline()):
                process.kill()
                return killed.append(done < total)

print(scenecov.Library(sys.argv[2], "cpu").index(sys.argv[1], "fast", progress=kill_a_worker, ray=address), killed)
"""


def test_a_cluster_gives_the_same_index_though_a_worker_is_killed(tmp_path):
    write_demo(tmp_path / "scenes", 16)
    photos = tmp_path / "scenes/images"
    (photos / "bad.jpg").write_text("no")
    (photos / "copy.jpg").write_bytes((photos / "coasts/coasts_000.jpg").read_bytes())
    # Without this file, Ray's head asks the clouds' metadata addresses where it runs, even with usage reports off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    local = {"HOME": tmp_path, "RAY_USAGE_STATS_ENABLED": 0, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0}
    result = python("-c", SCRIPT, photos, tmp_path / "spread", **local)
    assert "Added 97, changed 0, moved 0, removed 0, skipped 1, unchanged 0; 96 encoded. [True]" in result.stdout, (
        result.stderr
    )
    alone = Library(tmp_path / "alone", "cpu")
    alone.index(photos, "fast")
    assert_same_index(Library(tmp_path / "spread"), alone)


def test_no_cluster_is_ever_started(library):
    with pytest.raises(InputError, match="running cluster"):
        library.index(ray="local")
