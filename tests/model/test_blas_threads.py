"""The limit on BLAS's threads is lifted when its last user is done, in whatever order they finish."""

from threadpoolctl import threadpool_info, threadpool_limits

from tallybayes._blas import one_blas_thread


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_overlapping_users_leave_the_threads_as_they_were():
    with threadpool_limits(2, "blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() == before
