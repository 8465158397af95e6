"""A service's log, with known templates."""

import numpy as np
import polars as pl

TEMPLATES = [
    "accepted password for {user} from {ip} port {n}",
    "request {hex} served in {n} ms",
    "session closed for user {user} on {host}",
    "wrote {n} bytes to /var/spool/{user}/job_{n}.tmp",
    "cache refreshed with {n} entries",
    "failed password for {user} from {ip} port {n}",
    "replica {host} is lagging by {n} seconds",
    "checksum mismatch in block blk_-{n}",
    "certificate of {ip} has expired",
    "out of memory: killed process {n}",
]
SIZES = [300, 250, 150, 100, 60, 30, 8, 4, 2, 1]


def names(rng, n):
    return ["".join(rng.choice(list("ghijklmnopqrstuvwxyz"), 7)) for _ in range(n)]


def line(template, rng, users, hosts):
    stamp = f"{rng.choice(['Jan', 'Jun', 'Oct'])} {rng.integers(1, 29):2} {rng.integers(24):02}:{rng.integers(60):02}"
    message = template.format(
        user=rng.choice(users),
        host=rng.choice(hosts),
        ip=".".join(map(str, rng.integers(256, size=4))),
        n=rng.integers(100_000),
        hex=rng.bytes(8).hex(),
    )
    return f"{stamp} gate[{rng.integers(9999)}]: {message}"


def log(seed=0, sizes=SIZES):
    """The lines in a column "line", and each one's template. Every seed has users and hosts of its own."""
    rng = np.random.default_rng(seed)
    users = names(rng, 150)
    hosts = names(rng, 30)
    kinds = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return pl.DataFrame({"line": [line(TEMPLATES[kind], rng, users, hosts) for kind in kinds]}), kinds
