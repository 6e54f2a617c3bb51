import signal
import sys

import numba
import numpy as np
import pytest
import torch
from helpers import python

from scenecov.ops.kernels.teams import on_team
from scenecov.ops.kernels.threads import share, team_for


@pytest.fixture
def two_threads():
    usual = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(usual)


def test_every_job_runs_once_and_a_failure_is_raised(two_threads):
    seen = []
    share(lambda first, last: seen.extend(range(first, last)), 100, 10**7)
    assert sorted(seen) == list(range(100))
    with pytest.raises(KeyboardInterrupt):
        share(lambda first, last: signal.default_int_handler(signal.SIGINT, None), 100, 10**7)


@pytest.mark.skipif(team_for(1, 1) is None, reason="torch has no GNU OpenMP threads here")
def test_a_team_runs_every_job_once_and_does_not_count_a_failure(two_threads):
    @numba.njit
    def mark(first, last, runs, failing):
        if first <= failing < last:
            raise MemoryError
        for job in range(first, last):
            runs[job] += 1

    launch = numba.njit(lambda team, arguments: on_team(team, mark, arguments))
    team, runs = team_for(1001, 10**7), np.zeros(1100, int)
    assert launch(team, (runs, -1)) == 1001
    assert runs.tolist() == [1] * 1001 + [0] * 99
    assert launch(team, (runs, 0)) == 1001 - team.step


FORKS = """
import os, signal, torch
torch.set_num_threads(2)
images = torch.rand(4, 3, 300, 300)
pixels = (images * 255).byte()  # torch's threads now exist

def in_a_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(120)
        work()
        os._exit(0)
    print(os.waitpid(child, 0)[1])

def import_and_count():
    from scenecov import ops
    ops.hsi_edge_histogram(pixels), ops.color_moments(pixels)

in_a_child(import_and_count)
import scenecov
model = scenecov.load("fast")
(images * 2).sum()
in_a_child(lambda: model(images))
print((images * 2).isfinite().all().item(), torch.get_num_threads())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks with OpenMP's threads running")
def test_a_forked_child_builds_tables_and_runs_a_model():
    result = python("-c", FORKS)
    assert result.stdout.split() == ["0", "0", "True", "2"], result.stderr
