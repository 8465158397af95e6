"""A generated table of card payments with planted kinds of fraud, for the demo and the examples."""

import numpy as np
import polars as pl

from rarefind.compute.process import require_polars
from rarefind.errors import InputError

FRAUD_SHARES = {
    "card testing": 0.004,
    "account takeover": 0.002,
    "gift card scam": 0.0015,
    "skimmed card": 0.001,
    "refund abuse": 0.0008,
}
MERCHANTS = {  # share of payments, typical amount, share made online
    "groceries": (0.30, 32, 0.08),
    "restaurants": (0.20, 24, 0.20),
    "fuel": (0.12, 48, 0.0),
    "clothing": (0.11, 60, 0.50),
    "digital goods": (0.10, 11, 1.0),
    "electronics": (0.06, 170, 0.65),
    "travel": (0.05, 290, 0.85),
    "cash machine": (0.04, 90, 0.0),
    "gift cards": (0.02, 40, 0.5),
}
FIRST_DAY = np.datetime64("2026-03-02", "ms")
N_DAYS = 28  # whole weeks


def make_payments(n_rows: int = 20_000, *, random_state: int | None = 0) -> pl.DataFrame:
    """Generate card payments, about 1% of them fraud of five kinds. No row comes from real data.

    The column `kind` holds the truth: "legitimate" or the kind of fraud.

    Examples
    --------
    >>> make_payments(2000)["kind"].n_unique()
    6
    """
    require_polars()
    if n_rows < 100:
        raise InputError(f"n_rows must be 100 or more, not {n_rows}")
    rng = np.random.default_rng(random_state)
    columns = _everyday_payments(n_rows, rng)
    unused = rng.permutation(n_rows)
    for kind, share in FRAUD_SHARES.items():
        rows, unused = np.split(unused, [max(2, round(share * n_rows))])
        for name, values in {"kind": kind, **_fraud(kind, len(rows), rng)}.items():
            columns[name][rows] = values
    seconds = rng.integers(N_DAYS, size=n_rows) * 86_400 + (columns.pop("hour") % 24 * 3600).astype(int)
    frame = pl.DataFrame({"time": FIRST_DAY + 1000 * seconds} | {name: v.tolist() for name, v in columns.items()})
    return frame.sort("time", maintain_order=True).select(
        pl.format("P{}", pl.int_range(1, n_rows + 1).cast(pl.String).str.zfill(7)).alias("payment_id"),
        pl.all().exclude("amount", "km_from_home", "kind"),
        pl.col("amount").round(2),
        pl.col("km_from_home").round(1).fill_nan(None),
        "kind",
    )


def _everyday_payments(n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    shares, amounts, online_shares = np.array(list(MERCHANTS.values())).T
    merchant = rng.choice(len(MERCHANTS), n, p=shares)
    online, abroad = rng.random(n) < online_shares[merchant], rng.random(n) < 0.03
    in_person = rng.choice(["contactless", "chip", "stripe"], n, p=[0.66, 0.32, 0.02])
    distance = np.where(abroad, rng.lognormal(6.8, 0.6, n), rng.lognormal(1.6, 1.1, n))
    return {
        "hour": rng.normal(14.5, 4.2, n),
        "merchant": np.array(list(MERCHANTS), object)[merchant],
        "channel": np.where(online, "online", in_person).astype(object),
        "abroad": abroad,
        "new_device": online & (rng.random(n) < 0.1),
        "account_age_days": rng.gamma(2.0, 650, n).astype(int),
        "payments_last_hour": rng.poisson(0.35, n),
        "declines_last_day": rng.poisson(0.06, n),
        "refunds_last_month": rng.poisson(0.3, n),
        "amount": amounts[merchant] * rng.lognormal(0, 0.75, n),
        "km_from_home": np.where(online, np.nan, distance),
        "kind": np.full(n, "legitimate", object),
    }


def _fraud(kind: str, n: int, rng: np.random.Generator) -> dict[str, object]:
    """The columns in which a kind of fraud differs from everyday payments."""
    online = {"channel": "online", "km_from_home": np.nan}
    match kind:
        case "card testing":
            tries = {"payments_last_hour": 2 + rng.poisson(7, n), "declines_last_day": rng.poisson(4, n)}
            return online | tries | {"merchant": "digital goods", "amount": rng.uniform(0.5, 3, n)}
        case "account takeover":
            at_night = {"hour": rng.normal(3, 1.5, n), "new_device": True, "payments_last_hour": rng.poisson(2.5, n)}
            return online | at_night | {"merchant": "electronics", "amount": rng.lognormal(7, 0.35, n)}
        case "gift card scam":
            repeated = {"payments_last_hour": 1 + rng.poisson(2, n), "amount": rng.choice([450.0, 490, 500], n)}
            return online | repeated | {"merchant": "gift cards", "account_age_days": rng.integers(2500, 5000, n)}
        case "skimmed card":
            far = {"abroad": True, "km_from_home": rng.lognormal(8.6, 0.3, n), "channel": "stripe", "new_device": False}
            return far | {"merchant": "cash machine", "amount": 50.0 * rng.integers(5, 11, n)}
        case _:
            young = {"account_age_days": rng.integers(5, 60, n), "refunds_last_month": 3 + rng.poisson(4, n)}
            return online | young | {"merchant": "clothing", "amount": rng.lognormal(5.4, 0.4, n)}
