"""Counts of genes in cells, as droplet sequencing gives them, with rare cell types among common ones."""

import numpy as np
import scipy.sparse as sp

COMMON_SHARES = (0.35, 0.25, 0.15, 0.1, 0.08, 0.07)
RARE_SHARES = (0.005, 0.003, 0.002, 0.001, 0.001)
N_STATES = 8  # of each type: programs such as the cell cycle, which cut across types
TABLE_SIZE = 2**20  # a profile is drawn from by looking genes up in a table this long


def cell_counts(rng, n_cells, n_genes, *, depth=4000, n_markers=20):
    """A CSR matrix, and each cell's type. A rare type is a common one with `n_markers` more genes switched on."""
    base = rng.lognormal(0, 2, n_genes)
    common = [base * np.exp(rng.normal(0, 1.5, n_genes) * (rng.random(n_genes) < 0.1)) for _ in COMMON_SHARES]
    profiles = {f"common {j}": profile / profile.sum() for j, profile in enumerate(common)}
    for j in range(len(RARE_SHARES)):
        profile = profiles[f"common {j}"].copy()
        profile[rng.choice(n_genes, n_markers, replace=False)] += rng.lognormal(np.log(2 / depth), 0.7, n_markers)
        profiles[f"rare {j}"] = profile
    programs = rng.normal(0, 0.5, (3, n_genes)) * (rng.random((3, n_genes)) < 0.05)
    shares = np.append(np.multiply(COMMON_SHARES, 1 - sum(RARE_SHARES)), RARE_SHARES)
    blocks = []
    types = []
    for (name, profile), share in zip(profiles.items(), shares, strict=True):
        for cells in np.array_split(np.arange(max(2, round(share * n_cells))), N_STATES):
            state = profile * np.exp(rng.normal(size=3) @ programs)
            blocks.append(_sequenced(rng, state, rng.lognormal(np.log(depth), 0.4, len(cells)).astype(int)))
            types += [name] * len(cells)
    order = rng.permutation(len(types))
    return sp.vstack(blocks, format="csr")[order], np.array(types)[order]


def _sequenced(rng, profile, depths):
    genes = np.repeat(np.arange(len(profile), dtype=np.int32), rng.multinomial(TABLE_SIZE, profile / profile.sum()))
    reads = genes[rng.integers(TABLE_SIZE, size=depths.sum())]
    starts = np.append(0, depths.cumsum()).astype(np.int32)
    counts = sp.csr_array((np.ones(len(reads), np.float32), reads, starts), shape=(len(depths), len(profile)))
    counts.sum_duplicates()
    return counts.copy()
