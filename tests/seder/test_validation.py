import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from rarefind import SEDER, InputError, ME2Classifier, MinimumEnclosingBall


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame, pa.table], ids=["polars", "pandas", "arrow"])
@pytest.mark.parametrize(
    ("estimator", "method"),
    [(SEDER, "score_samples"), (ME2Classifier, "decision_function"), (MinimumEnclosingBall, "score_samples")],
)
def test_columns_other_than_the_fitted_ones_are_refused(frame, estimator, method):
    X = np.random.default_rng(0).normal(size=(60, 3))
    y = X[:, 0] > 1
    columns = dict(zip(["mass", "size", "age"], X.T, strict=True)) | {"new": X[:, 0]}

    def table(*names):
        return frame({name: columns[name] for name in names})

    score = getattr(estimator().fit(table("mass", "size", "age"), y), method)
    assert_array_equal(score(table("mass", "size", "age")), getattr(estimator().fit(X, y), method)(X))
    for names, message in [
        (["mass", "age", "size"], "column 1 is 'age', where .* was fitted on 'size'"),
        (["new", "size", "age"], "column 0 is 'new'"),
        (["mass", "size"], "column 2 is missing"),
        (["mass", "size", "age", "new"], "column 3 is 'new', where .* no such column"),
    ]:
        with pytest.raises(InputError, match=message):
            score(table(*names))
