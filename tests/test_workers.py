import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from scenecov.workers import in_threads


def threads_of_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.get_num_threads).result()


@pytest.fixture
def three_threads():
    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(usual)


def test_overlapping_calls_leave_other_threads_alone(three_threads):
    """The second call starts in a new thread while the first is under way, and ends after it."""
    first = in_threads(lambda item: torch.get_num_threads(), range(50))
    assert next(first) == 1
    meeting = threading.Barrier(3, timeout=60)  # it opens only if the second call has three workers too
    second = in_threads(lambda item: meeting.wait() in range(3), range(3))
    with ThreadPoolExecutor(1) as other:
        assert other.submit(next, second).result()
        assert set(first) == {1}
        assert other.submit(list, second).result() == [True, True]
    assert threads_of_a_new_thread() == torch.get_num_threads() == 3
