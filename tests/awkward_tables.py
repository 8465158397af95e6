"""Tables that break naive code, shared by every folder's tests. Each has at least two different rows."""

import datetime as dt

import numpy as np
import polars as pl


def mixed_table(n_rows=300, seed=0):
    """One column of every kind that the encoder knows."""
    rng = np.random.default_rng(seed)
    start = dt.datetime(2024, 1, 1)
    words = ["late", "parcel", "refund", "thanks", "broken", "again", "please", "box"]
    return pl.DataFrame(
        {
            "order_id": [f"{i:06d}" for i in rng.permutation(n_rows)],
            "amount": np.round(rng.lognormal(3, 1, n_rows), 2),
            "items": rng.poisson(3, n_rows),
            "weight": pl.Series(np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(70, 9, n_rows))).fill_nan(None),
            "paid": rng.random(n_rows) < 0.8,
            "channel": rng.choice(["web", "shop", "phone"], n_rows, p=[0.6, 0.3, 0.1]),
            "side": rng.choice(["left", "right"], n_rows, p=[0.7, 0.3]),
            "seller": [f"s{i}" for i in rng.zipf(1.2, n_rows) % 150],
            "placed": [start + dt.timedelta(seconds=int(s)) for s in rng.integers(0, 5_000_000, n_rows)],
            "waited": [dt.timedelta(seconds=int(s)) for s in rng.integers(0, 200_000, n_rows)],
            "comment": [" ".join(rng.choice(words, rng.integers(3, 9))) for _ in range(n_rows)],
            "embedding": rng.normal(size=(n_rows, 3)).tolist(),
            "currency": ["EUR"] * n_rows,
        }
    )


def _frames():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(120, 3))
    arrays = {
        "two rows": normal[:2],
        "one column": normal[:, :1],
        "ties": np.round(normal),
        "duplicates": normal[rng.integers(0, 6, 120)],
        "constant column": np.column_stack([normal, np.full(120, 7.0)]),
        "one odd value": np.column_stack([normal, np.arange(120) == 50]),
        "mostly zeros": normal * (rng.random((120, 3)) < 0.1),
        "gaps": np.where(rng.random((120, 3)) < 0.2, np.nan, normal),
        "mostly gaps": np.where(rng.random((120, 3)) < 0.9, np.nan, normal),
        "infinities": np.where(np.abs(normal) > 2, np.copysign(np.inf, normal), normal),
        "heavy tails": rng.standard_cauchy((120, 3)) ** 3,
        "huge and tiny units": normal * [1e-30, 1, 1e30],
        "large offset": normal + 1e9,
        "collinear": normal[:, [0, 0, 1]] * [1, 2, 1],
        "more columns than rows": rng.normal(size=(8, 40)),
    }
    frames = {name: pl.from_numpy(array, [f"x{j}" for j in range(array.shape[1])]) for name, array in arrays.items()}
    frames["all categorical"] = pl.DataFrame({name: rng.choice(list("abcd"), 120) for name in "pqr"})
    frames["many values"] = pl.DataFrame({"user": [f"u{i}" for i in rng.integers(0, 150, 400)], "x": rng.random(400)})
    frames["mixed"] = mixed_table(120)
    return frames


AWKWARD_TABLES = _frames()
"""Raw polars frames by name. `Encoder().fit_transform(frame)` gives each one's matrix."""
