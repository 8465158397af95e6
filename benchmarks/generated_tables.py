"""Seeded tables of many shapes, for timing. No default was tuned on them."""

import numpy as np
import polars as pl

import rarefind
from benchmarks.generated_logs import made_up_words

PLANTED_CLASSES = 6
PLANTED_CLASS_ROWS = 50


def numbers(rng, n_rows, n_columns):
    return pl.from_numpy(rng.lognormal(size=(n_rows, n_columns)).round(4))


def categories(rng, n_rows, n_columns, n_values):
    names = pl.Series([f"value {i}" for i in range(n_values)])
    return pl.DataFrame({f"c{j}": names.gather(rng.zipf(1.3, n_rows) % n_values) for j in range(n_columns)})


def mostly_missing(rng, n_rows):
    """Nine cells in ten are empty. One column stays full, since a blank line in a CSV is no row."""
    others = pl.nth(range(1, 50))
    return numbers(rng, n_rows, 50).with_columns(pl.when(others > 3.6).then(others))


def mostly_duplicates(rng, n_rows):
    n_distinct = max(400, n_rows // 100)
    return numbers(rng, n_distinct, 10)[rng.zipf(1.1, n_rows) % n_distinct]


def prose(rng, n_rows):
    """Texts of 5 to 30 words, whose frequencies follow Zipf's law."""
    words = made_up_words(rng, 5000, 3).to_numpy()
    texts = [" ".join(words[rng.zipf(1.2, length) % len(words)]) for length in rng.integers(5, 31, n_rows)]
    return pl.DataFrame({"text": texts})


def orders(rng, n_rows):
    """Ids, dates, numbers, flags and categories."""
    columns = {
        "order_id": "A" + pl.Series(rng.permutation(n_rows)).cast(pl.String),
        "placed": np.datetime64("2024-01-01", "ms") + rng.integers(0, 3 * 10**7, n_rows) * 1000,
        "amount": rng.lognormal(5, 2, n_rows).round(2),
        "items": rng.poisson(3, n_rows),
        "paid": rng.random(n_rows) < 0.9,
        "note": rng.choice(["", "late, again", "gift", "call first"], n_rows),
        **categories(rng, n_rows, 2, 12).to_dict(),
    }
    return pl.DataFrame(columns).with_columns(pl.col("note").replace("", None))


def payments(n_rows):
    """`make_payments` in ten parts, which bounds the memory that it needs."""
    parts = pl.concat(rarefind.make_payments(n_rows // 10, random_state=seed) for seed in range(10))
    return parts.with_columns(payment_id=pl.int_range(pl.len()))


def planted(n_rows, n_columns):
    """A mixture of eight correlated Gaussians with six small classes: three far outside it, and three inside."""
    rng = np.random.default_rng(0)
    rank = min(n_columns, 40)  # as in embeddings, many columns vary together
    mixing = np.float32(np.eye(rank, n_columns) + 0.2 * rng.normal(size=(rank, n_columns)))
    centers = np.float32(1.5 * rng.normal(size=(8, n_columns)))
    values = np.empty((n_rows, n_columns), np.float32)
    for block in np.array_split(values, np.ceil(values.size / 2**22)):
        block[:] = rng.standard_normal((len(block), rank), np.float32) @ mixing + rng.choice(centers, len(block))
        block += 0.2 * rng.standard_normal(block.shape, np.float32)
    classes = np.zeros(n_rows, np.int8)
    spread = values[:10_000].std(axis=0)
    for label, rows in enumerate(rng.choice(n_rows, (PLANTED_CLASSES, PLANTED_CLASS_ROWS), replace=False), 1):
        if label <= PLANTED_CLASSES // 2:
            is_moved = rng.permutation(n_columns) < max(3, n_columns // 10)
            values[rows] += np.where(is_moved, rng.choice([-5, 5], n_columns) * spread, 0)
        else:
            values[rows] = values[rows[0]] + 0.1 * spread * rng.normal(size=(len(rows), n_columns))
        classes[rows] = label
    return values, classes


def compact_classes(n_rows, seed):
    """20 Gaussian columns. Each of three compact classes has one row in a thousand, and no fewer than about ten."""
    rng = np.random.default_rng(seed)
    share = max(0.001, 10 / n_rows)
    X = rng.standard_normal((n_rows, 20), dtype=np.float32)
    y = rng.choice(4, n_rows, p=[1 - 3 * share, share, share, share])
    X[y > 0] = 0.3 * X[y > 0] + 4 * np.eye(20)[y[y > 0]]
    return X, y
