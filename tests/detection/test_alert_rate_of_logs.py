"""The alert rate that a detector of a log states is the one that the next day's log gets."""

import numpy as np
import pytest
from generated_logs import log

import rarefind


def test_a_common_template_is_not_counted_among_the_alerts():
    lines, kinds = log(0)
    rows = np.concatenate(
        [np.flatnonzero(kinds < 5)[:30], np.flatnonzero(kinds == 5)[:6], np.flatnonzero(kinds == 6)[:5]]
    )
    labels = {int(row): "usual" if kinds[row] < 5 else f"fault {kinds[row]}" for row in rows}
    detector = rarefind.Discovery(lines, labels=labels, normal=["usual"]).detector()
    assert detector.quality_.alert_rate == pytest.approx(detector.assess(log(2)[0])["alert"].mean(), abs=0.02)


@pytest.mark.parametrize("fault", [5, 7, 9])
def test_one_example_gives_no_alert_on_templates_that_nobody_labelled(fault):
    lines, templates = log(0)
    labels = {int(np.argmax(templates == 0)): "usual", int(np.argmax(templates == fault)): "fault"}
    detector = rarefind.Discovery(lines, labels=labels, normal=["usual"]).detector()
    later, later_templates = log(1)
    assert detector.assess(later)["alert"].to_list() == (later_templates == fault).tolist()


@pytest.mark.parametrize("faults", [[9], [6, 9]])
def test_a_line_that_was_labelled_normal_raises_no_alert_when_it_recurs(faults):
    lines, templates = log(0)
    _, first_rows = np.unique(templates, return_index=True)
    is_normal = ~np.isin(templates, faults)
    labels = {int(row): "usual" if is_normal[row] else f"fault {templates[row]}" for row in first_rows}
    detector = rarefind.Discovery(lines, labels=labels, normal=["usual"]).detector()
    assert detector.assess(lines)["alert"].to_list() == (~is_normal).tolist()
