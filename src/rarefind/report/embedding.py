"""Lay a few thousand points out in the plane so that neighbours stay together.

This is a neighbour embedding with negative sampling, the scheme of UMAP (McInnes, Healy and Melville, 2018), with
equal edge weights and full-batch steps. The constants shape only the picture: no question or score depends on them.
"""

import numpy as np

from rarefind.neighbors.exact import nearest_neighbors

N_NEIGHBORS = 8
N_NEGATIVES = 8  # random points that repel each point, drawn anew in each step
N_STEPS = 400
REPULSION = 6.0
START_SPREAD = 4.0  # a few kernel widths, so that groups start apart
START_JITTER = 0.05  # parts the points whose leading components coincide
SOFTENING = 0.1  # keeps the repulsion of two coinciding points finite
STEP_SIZE = 0.25


def embed(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two coordinates from 0 to 1 for each point.

    From the principal components, neighbours attract and random pairs repel under the kernel 1 / (1 + d²), as in
    UMAP. Places are complex numbers, which makes a step a handful of array operations.
    """
    n_points = len(points)
    neighbors, _ = nearest_neighbors(points, min(N_NEIGHBORS, n_points - 1))
    neighbors = np.ascontiguousarray(neighbors.T, np.intp)
    places = _leading_components(points, rng) @ np.array([1, 1j])
    jitter = rng.normal(0, START_JITTER, (n_points, 2)) @ [1, 1j]
    places = (START_SPREAD * places / places.std() + jitter).astype(np.complex64)
    for rate in np.linspace(1, 0.02, N_STEPS).tolist():
        toward = places.take(neighbors) - places
        pull = toward * (1 / (1 + toward.real**2 + toward.imag**2))
        away = places - places.take(rng.integers(n_points, size=(N_NEGATIVES, n_points)))
        sq_dist = away.real**2 + away.imag**2
        push = away * (REPULSION / ((SOFTENING + sq_dist) * (1 + sq_dist)))
        step = pull.sum(axis=0) + push.sum(axis=0)
        np.subtract.at(step, neighbors.ravel(), pull.ravel())
        places += STEP_SIZE * rate * step
    flat = np.column_stack([places.real, places.imag]).astype(float)
    return (flat - flat.min(axis=0)) / np.ptp(flat, axis=0)


def _leading_components(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By a few steps of subspace iteration, whose cost is linear in the columns."""
    centered = points - points.mean(axis=0)
    basis = rng.normal(size=(points.shape[1], min(points.shape[1], 2))).astype(points.dtype)
    for _ in range(8):
        basis = np.linalg.qr(centered.T @ (centered @ basis))[0]
    return np.pad(centered @ basis, [(0, 0), (0, 2 - basis.shape[1])])
