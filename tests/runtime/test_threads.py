import numpy  # noqa: F401  (loads a BLAS to limit)
from threadpoolctl import ThreadpoolController

from textprior.runtime.threads import one_blas_thread


def test_the_last_to_leave_lifts_the_limit():
    blas = ThreadpoolController().select(user_api="blas")

    def threads():
        return [library["num_threads"] for library in blas.info()]

    with blas.limit(limits=2):
        before = threads()
        with one_blas_thread:
            with one_blas_thread:
                pass
            assert threads() == [1] * len(before)
        assert threads() == before
