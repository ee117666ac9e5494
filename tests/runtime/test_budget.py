import threading

import pytest

from textprior.runtime.budget import Budget, OutOfTime


def test_a_step_that_overruns_is_left_behind():
    release = threading.Event()
    with pytest.raises(OutOfTime):
        Budget(0.01).run(release.wait)
    release.set()


@pytest.mark.parametrize("seconds", [None, 1000])
def test_a_step_gives_its_result_or_its_error(seconds):
    assert Budget(seconds).run(lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        Budget(seconds).run(lambda: 1 / 0)
