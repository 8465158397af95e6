"""An alert rate is a share of the latest batch's rows."""

import numpy as np
import pytest

import rarefind


@pytest.mark.parametrize("n_own_labels", [0, 20])
def test_earlier_labels_do_not_use_up_the_alerts(n_own_labels):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(1500, 3))
    table[:100, 0] += 8
    table[500:520, 0] += 8
    labels = dict.fromkeys(range(100), "odd") | dict.fromkeys(range(100, 200), "usual")
    labels |= dict.fromkeys(range(600, 600 + n_own_labels), "usual")
    detector = rarefind.Discovery(table, labels=labels, normal=["usual"], since=500).detector()
    assert detector.quality_.alert_rate == pytest.approx(0.02, abs=0.01)
    alerts = detector.set_params(alert_rate=0.01).assess(table[500:])["alert"]
    assert alerts.mean() == pytest.approx(0.01, abs=0.005)
