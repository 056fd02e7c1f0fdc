import numpy as np
import pytest

from oddsmith.core.dataset import sample, total
from tests.core.problems import dataset


@pytest.mark.parametrize("is_small", [True, False])
def test_a_sample_keeps_each_class_at_its_rate_and_its_whole_weight(is_small):
    y, rates = (np.arange(40_000) % 100 == 0) * 1, np.array([0.1, 1])
    data = dataset(np.zeros((len(y), 1)), y, 3.0 - y, size=10_000)
    drawn = sample(data, lambda block: rates[block.y], is_small)
    rows = total(drawn, lambda block: np.bincount(block.y))
    weights = total(drawn, lambda block: np.bincount(block.y, block.weight))
    assert rows == pytest.approx([3960, 400], rel=0.05)
    assert weights == pytest.approx([3 * 39_600, 2 * 400], rel=0.05)
