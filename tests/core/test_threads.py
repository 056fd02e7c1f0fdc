import threading

import pytest

from oddsmith.core.threads import ordered_map, use_threads
from tests.core.problems import dataset, fitted, random_problem


@pytest.fixture
def threads():
    yield use_threads
    use_threads(1)


def test_results_come_in_order_whatever_the_timing(threads):
    threads(3)
    ended = [threading.Event() for _ in range(20)]

    def after_the_next_if_even(number):
        assert number % 2 or ended[number + 1].wait(60)
        ended[number].set()
        return number

    assert list(ordered_map(after_the_next_if_even, range(20))) == list(range(20))


def test_the_number_of_threads_changes_no_bit_of_a_fit(threads):
    x, y = random_problem("softmax", rows=3000)
    answers = []
    for number in 1, 4:
        threads(number)
        answers.append(fitted("softmax", x, y, data=dataset(x, y)).coefficients.tobytes())
    assert answers[0] == answers[1]
