"""Seeded tables with rare classes: compact shapes hidden in a majority, and mixtures of unequal groups."""

import numpy as np

BACKGROUNDS = ("gaussian", "skewed", "heavy-tailed", "mixed", "flat")
SHAPES = ("blob", "line", "ring", "subspace", "repeats")


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def background(rng, kind, n_rows, n_columns):
    shape = n_rows, n_columns
    values = rng.uniform(-1.7, 1.7, shape) if kind == "flat" else rng.normal(size=shape)
    values = values @ (np.eye(n_columns) + rng.uniform(0, 0.6) * rng.normal(size=(n_columns, n_columns)))
    if kind == "skewed":
        return np.exp(values / values.std(axis=0) * rng.uniform(0.2, 0.9, n_columns))
    if kind == "heavy-tailed":
        return values / np.sqrt(rng.chisquare(5, (n_rows, 1)) / 5)
    if kind == "mixed":
        centers = 1.5 * values.std(axis=0) * rng.normal(size=(rng.integers(2, 5), n_columns))
        return values + rng.choice(centers, n_rows)
    return values


def compact_group(rng, shape, n_rows, n_columns):
    """Offsets from a centre, in units of the majority's spread."""
    offsets = log_uniform(rng, 0.02, 0.25) * rng.uniform(0.4, 1.5, n_columns) * rng.normal(size=(n_rows, n_columns))
    plane = np.linalg.qr(rng.normal(size=(n_columns, 2)))[0].T
    if shape == "line":
        return 0.4 * offsets + rng.uniform(0.3, 1.2) * rng.uniform(-1, 1, (n_rows, 1)) * plane[0]
    if shape == "ring":
        angles = rng.uniform(0, 2 * np.pi, n_rows)
        return 0.3 * offsets + rng.uniform(0.15, 0.6) * np.column_stack([np.cos(angles), np.sin(angles)]) @ plane
    if shape == "subspace":  # tight in three columns out of four, and nearly as wide as the majority in the rest
        is_free = rng.permutation(n_columns) < max(1, n_columns // 4)
        return np.where(is_free, 0.7 * rng.normal(size=offsets.shape), 0.5 * offsets)
    return offsets * (shape != "repeats")


def shuffled(rng, parts):
    classes = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    order = rng.permutation(len(classes))
    return np.vstack(parts)[order], classes[order]


def hide_groups(rng, majority, shapes):
    """One to four groups of 8 to 60 rows, each around a row of the majority."""
    spread = np.subtract(*np.quantile(majority, [0.84, 0.16], axis=0)) / 2
    spread *= [len(np.unique(column)) > 15 for column in majority.T]  # a group shares its centre's codes and flags
    parts = [majority]
    for _ in range(rng.integers(1, 5)):
        offsets = compact_group(rng, rng.choice(shapes), int(log_uniform(rng, 8, 60)), majority.shape[1])
        parts.append(rng.choice(majority) + spread * (offsets + 1e-3))
    return shuffled(rng, parts)


def category_of_classes(rng, classes):
    """A column of 8 to 40 values with falling shares. Most rows of some rare classes have one of the rarer values."""
    n_values = rng.integers(8, 41)
    shares = 1 / np.arange(1, n_values + 1) ** rng.uniform(1, 2)
    codes = rng.choice(n_values, len(classes), p=shares / shares.sum())
    for label in np.unique(classes)[1:]:
        if rng.random() < 0.5:
            is_tied = (classes == label) & (rng.random(len(classes)) < 0.7)
            codes[is_tied] = rng.integers(n_values // 3, n_values)
    return [f"v{code}" for code in codes]


def unequal_groups(rng):
    """Overlapping classes of very different sizes, seen through skewed, two-valued and counted columns."""
    n_columns = int(log_uniform(rng, 4, 50))
    sizes = np.geomspace(log_uniform(rng, 300, 1200), rng.integers(3, 10), rng.integers(4, 16)).astype(int)
    rank = rng.integers(2, min(n_columns, 12) + 1)
    separation = log_uniform(rng, 2, 6) / np.sqrt(rank)
    has_spikes = rng.random() < 0.5
    loadings = rng.normal(size=(rank, n_columns)) / np.sqrt(rank)
    noise = rng.normal(size=(n_columns, n_columns)) * rng.random((n_columns, 1)) ** 2 / np.sqrt(n_columns)
    noise += rng.uniform(0.2, 0.8) * np.eye(n_columns)
    parts = []
    for size in sizes:
        modes = separation * rng.normal(size=rank) + 0.6 * rng.normal(size=(rng.integers(1, 4), rank))
        factors = rng.choice(modes, size) + log_uniform(rng, 0.3, 1, rank) * rng.normal(size=(size, rank))
        part = factors @ loadings + log_uniform(rng, 0.6, 1.4) * rng.normal(size=(size, n_columns)) @ noise
        if has_spikes and parts:
            spiked = rng.integers(n_columns, size=rng.integers(1, 3))
            part[:, spiked] += rng.choice([-1, 1]) * rng.uniform(1.5, 5) * rng.uniform(0.6, 1.4, (size, 1))
        parts.append(part)
    values, classes = shuffled(rng, parts)
    if rng.random() < 0.5:  # stray readings, which belong to no class of their own
        values += 3 * (rng.random(values.shape) < 0.003) * rng.standard_t(3, values.shape)
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    kinds = rng.choice(4, n_columns, p=rng.dirichlet([2, 1, 0.5, 0.5]))
    skewed = np.exp(values.clip(-8, 8) * rng.uniform(0.3, 1.2, n_columns))
    counted = np.maximum(0, 2 * values - rng.uniform(0, 3, n_columns)).round()
    return np.choose(kinds, [values, skewed, values > rng.uniform(0, 2, n_columns), counted]), classes
