import asyncio

from textprior.serve.answering import BATCH_COST, Batcher, slices


def all_at_once(*requests):
    """The answers to requests that arrive together, and the calls that made them."""
    calls = []

    def score(rows, option):
        calls.append(rows)
        return [option // row for row in rows]

    async def ask():
        batcher = Batcher(score)
        return await asyncio.gather(*(batcher(*one) for one in requests), return_exceptions=True)

    return asyncio.run(ask()), calls


def test_requests_with_one_option_share_a_call():
    answers, calls = all_at_once(([1], 12), ([2, 3], 12), ([4], 24))
    assert answers == [[12], [6, 4], [6]]
    assert calls == [[1, 2, 3], [4]]


def test_a_large_request_is_a_batch_by_itself():
    _, calls = all_at_once(([1], 1, 9), ([1] * 600, 1, BATCH_COST), ([1], 1, 9), ([1], 1, 9))
    assert list(map(len, calls)) == [1, 600, 2]


def test_a_request_is_cut_into_slices_that_fit_a_batch():
    half = BATCH_COST // 2
    found = slices(list("abcde"), [half, half, 1, 3 * BATCH_COST, 1])
    assert ["".join(rows) for rows, _ in found] == ["ab", "c", "d", "e"]


def test_one_requests_failure_stays_its_own():
    (before, failed, after), _ = all_at_once(([1], 12), ([0], 12), ([2], 12))
    assert (before, type(failed), after) == ([12], ZeroDivisionError, [6])
