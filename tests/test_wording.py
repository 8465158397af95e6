import pytest

from rarefind.discovery.goals.audit import Audit
from rarefind.project.summary import audit_result
from rarefind.wording import percent


@pytest.mark.parametrize(("share", "text"), [(0.99, "99%"), (0.996, "99.6%"), (0.9999, "over 99.9%"), (1, "100%")])
def test_only_the_whole_is_a_hundred_percent(share, text):
    assert percent(share) == text


def test_a_bound_from_a_row_or_two_is_not_stated():
    assert audit_result(Audit(n_rows=1, n_new=0, unseen_share_bound=0.95)) is None
    assert "at most 4.9%" in audit_result(Audit(n_rows=60, n_new=0, unseen_share_bound=0.049))
