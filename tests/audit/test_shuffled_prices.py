import numpy as np
import pytest

from selective_labels.audit.policies.prices import Prices
from selective_labels.decision_log.keys import renumber
from selective_labels.decision_log.ranking import Cutoff


@pytest.mark.parametrize("blocks", [3, 100])
def test_the_chance_of_being_kept_is_that_over_the_probabilities_of_ones_block(blocks):
    rng = np.random.default_rng(0)
    earns, costs, probability = rng.uniform(0.01, 0.3, (3, 1000))
    block = renumber(rng.integers(0, blocks, 1000))[1]
    found = Prices(earns, costs).kept_if_shuffled(Cutoff(-0.05, 1.0), probability, block)
    literal = [
        np.mean(probability[block == own] * (cost + earning) - earning <= -0.05)
        for own, earning, cost in zip(block, earns, costs, strict=True)
    ]
    assert found == pytest.approx(literal)
