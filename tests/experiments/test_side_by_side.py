import multiprocessing
import os
import signal
import sys
import time

import pytest
import torch
from helpers import compose, experiment, masks_data

from scenecov import InputError
from scenecov.experiments import cross_validation, forks, side_by_side
from scenecov.experiments.cross_validation import CrossValidation
from scenecov.experiments.forks import run_jobs
from scenecov.experiments.preparation import prepare

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux" or torch.accelerator.is_available(), reason="folds are not forked here"),
    pytest.mark.filterwarnings("ignore:.*use of fork"),
]


def test_folds_give_the_same_figures_side_by_side_in_turn_and_resumed(scenes, tmp_path, monkeypatch):
    settings = "+experiment=cov_svm", *masks_data(scenes), "views.count=3", "save_model=false", "trainer=logged"
    score = CrossValidation.score

    def stop_in_the_second_fold(validation, method, fold, tick):
        (tmp_path / f"process-{os.getpid()}").touch()
        return score(validation, method, fold, lambda done: stop() if fold == 1 and done == 1 else None)

    def stop():
        raise InputError("power cut")

    monkeypatch.setattr(side_by_side, "core_count", lambda: 2)
    monkeypatch.setattr(cross_validation, "process_count", lambda bytes_each: 1)
    in_turn = experiment(tmp_path / "one", *settings, report=False)["rows"]
    monkeypatch.setattr(cross_validation, "process_count", lambda bytes_each: 2)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="power cut"):
        patch.setattr(CrossValidation, "score", stop_in_the_second_fold)
        experiment(tmp_path / "two", *settings)
    assert list(tmp_path.glob("process-*")) and not (tmp_path / f"process-{os.getpid()}").exists()
    assert experiment(tmp_path / "two", *settings, report=False)["rows"] == in_turn


@pytest.mark.parametrize(
    ("setting", "platform", "expected"),
    [
        ("trainer=logged", "linux", True),
        ("trainer=logged", "darwin", False),
        ("side_by_side=false", "linux", False),
        ("trainer=ddp", "linux", False),
        ("classifier=knn", "linux", False),
        ("+trainer.callbacks=[{_target_:mine.Callback}]", "linux", False),
    ],
)
def test_only_what_is_known_to_survive_it_is_forked(setting, platform, expected, scenes, monkeypatch):
    plan = prepare(compose(*masks_data(scenes), "size=[80,80]", "folds=4", setting), torch.device("cpu"), speak=False)
    monkeypatch.setattr(sys, "platform", platform)
    assert side_by_side.suits(plan) == expected


def test_memory_limits_the_processes(monkeypatch):
    monkeypatch.delitem(sys.modules, "faiss", raising=False)
    monkeypatch.setattr(forks, "core_count", lambda: 8)
    monkeypatch.setattr(forks, "_free_memory", lambda: 100)
    assert [forks.process_count(each) for each in (1, 30, 500)] == [8, 3, 1]
    monkeypatch.setattr(forks, "_free_memory", lambda: 2**40)
    assert [forks.processes_for_photos(count) for count in (200, 400, 9000)] == [1, 6, 8]


@pytest.mark.parametrize(
    ("mishap", "error"),
    [
        (lambda tick: os.kill(os.getpid(), signal.SIGKILL), MemoryError),
        (lambda tick: (time.sleep(0.3), os.kill(os.getppid(), signal.SIGINT)), KeyboardInterrupt),
    ],
)
def test_a_killed_worker_or_ctrl_c_stops_every_job(mishap, error):
    others, started = multiprocessing.active_children(), time.monotonic()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores Ctrl-C
    with pytest.raises(error):
        run_jobs("Jobs", [lambda tick: time.sleep(60), mishap], 2)
    signal.signal(signal.SIGINT, usual)
    assert time.monotonic() - started < 30 and set(multiprocessing.active_children()) <= set(others)


def test_large_results_come_back_in_order_and_do_not_hang_a_run_that_fails():
    jobs = [lambda tick, size=size: bytes(size) for size in (2**24, 3, 2**23)]
    assert list(map(len, run_jobs("Jobs", jobs, 2))) == [2**24, 3, 2**23]
    for _ in range(5):
        with pytest.raises(ZeroDivisionError):
            run_jobs("Jobs", [*jobs, lambda tick: 1 / 0, *jobs * 3], 3)
