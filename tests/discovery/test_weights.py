"""The shipped weights must name exactly the signals that the code computes."""

import numpy as np
import pytest

from rarefind import Discovery
from rarefind.discovery.goals.collect import Collector
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.outlook import history_signals
from rarefind.discovery.ranking.claims import Claimant
from rarefind.discovery.ranking.experts import shipped
from rarefind.discovery.ranking.novelty import Novelty
from rarefind.discovery.ranking.shortlist import make_shortlist
from rarefind.discovery.sizes import memberships, total_signals
from rarefind.discovery.strategies.protocol import Evidence
from rarefind.learning.answers import Answers, Told


@pytest.fixture(scope="module")
def signals():
    pool = Discovery(np.random.default_rng(0).normal(size=(200, 3))).pool
    evidence = Evidence(np.arange(4), np.array([0, 0, 1, 1]), ["a", "b"], np.arange(200) >= 4)
    novelty = Novelty(pool, make_shortlist(pool))
    _, likeness = Collector(pool).signals(evidence, 1)
    knowledge = Knowledge(pool, Answers(events=[Told(0, "a"), Told(1, "b")]), guess_roles=False)
    claims = Claimant(pool)(knowledge)
    _, totals = total_signals(knowledge, claims, memberships(claims, shipped("claim")))
    return {
        "claim": claims.signals(),
        "size_shift": totals,
        "size_spread": totals,
        "apart": novelty.by_answers(evidence),
        "hidden": novelty.for_hidden(evidence),
        "collect": likeness,
        "collect_chance": likeness,
        "outlook": history_signals(evidence.classes, 200),
    }


@pytest.mark.parametrize(
    "purpose", ["apart", "hidden", "collect", "collect_chance", "outlook", "claim", "size_shift", "size_spread"]
)
def test_the_weights_name_todays_signals(signals, purpose):
    assert set(shipped(purpose).names) == set(signals[purpose])
