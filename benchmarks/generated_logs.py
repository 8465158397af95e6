"""A cluster's log, in which no two lines are equal and each one's template is known."""

import numpy as np
import polars as pl

SYLLABLES = [consonant + vowel for consonant in "gklmnprstvz" for vowel in "aiou"]
N_WORDS = 400
N_USERS = 5000
N_HOSTS = 60
START = 1_767_225_600_000  # 2026, in milliseconds


def made_up_words(rng, n, n_syllables):
    return pl.Series(["".join(rng.choice(SYLLABLES, n_syllables)) for _ in range(n)])


def parameter(rng, kind, n, users):
    """`n` values of one kind of parameter."""

    def numbers(most):
        return pl.Series(rng.integers(most, size=n)).cast(pl.String)

    names = users.gather(rng.integers(len(users), size=n))
    if kind == "user":
        return names
    if kind == "path":
        return "/home/" + names + "/run_" + numbers(1000) + ".log"
    if kind == "address":
        return "10." + numbers(256) + "." + numbers(256) + "." + numbers(256) + ":" + numbers(65536)
    if kind == "id":
        return pl.Series([rng.bytes(8) for _ in range(n)]).bin.encode("hex")
    return numbers(1_000_000)


def log(n_lines, n_templates=200, seed=0):
    """A frame with the column "line", and each line's template. Sizes fall as the square of the rank, down to one.

    A template has four to nine words from a shared list, and one to three parameters. User and host names are words.
    """
    rng = np.random.default_rng(seed)
    words = made_up_words(rng, N_WORDS, 3).to_list()
    users = made_up_words(rng, N_USERS, 4)
    shares = np.arange(1, n_templates + 1) ** -2.0
    sizes = 1 + rng.multinomial(n_lines - n_templates, shares / shares.sum())
    messages = []
    for size in sizes:
        parts = [pl.lit(word) for word in rng.choice(words, rng.integers(4, 10))]
        for kind in rng.choice(["user", "path", "address", "id", "number"], rng.integers(1, 4)):
            parts.insert(rng.integers(1, len(parts) + 1), pl.lit(parameter(rng, kind, size, users)))
        messages.append(pl.select(pl.concat_str(parts, separator=" ")).to_series())
    order = rng.permutation(n_lines)
    times = pl.Series(START + np.cumsum(rng.integers(1, 500, n_lines))).cast(pl.Datetime("ms"))
    hosts = made_up_words(rng, N_HOSTS, 2).gather(rng.integers(N_HOSTS, size=n_lines))
    sources = " " + hosts + " worker[" + parameter(rng, "number", n_lines, users) + "]: "
    lines = times.dt.to_string("%b %d %H:%M:%S%.3f") + sources + pl.concat(messages).gather(order)
    return lines.to_frame("line"), np.repeat(np.arange(n_templates), sizes)[order]
