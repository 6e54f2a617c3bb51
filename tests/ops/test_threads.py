import signal

import pytest

from scenecov.ops.kernels.threads import share


def test_every_job_runs_once_and_a_failure_is_raised():
    seen = []
    share(lambda first, last: seen.extend(range(first, last)), 100, 10**7)
    assert sorted(seen) == list(range(100))
    with pytest.raises(KeyboardInterrupt):
        share(lambda first, last: signal.default_int_handler(signal.SIGINT, None), 100, 10**7)
