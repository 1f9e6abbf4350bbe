from threadpoolctl import threadpool_limits

from fewlabels.core.threads import _blas, threads


def blas_threads():
    return [library["num_threads"] for library in _blas().info()]


def test_overlapping_fits_leave_blas_as_they_found_it():
    with threadpool_limits(2):
        before = blas_threads()
        first, second = threads(), threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert set(blas_threads()) <= {1}
        assert blas_threads() == before
