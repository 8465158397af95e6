"""Write the generated files of one how-to into the working folder: python examples/samples.py fraud

The right label of each row of NAME is the same line of truth/NAME.txt. No row comes from real data.
"""

import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

N_CUSTOMERS = 100
LOG_LINES = {  # wording: class and weight
    "INFO http: GET /orders/{n} answered in {m} ms": ("normal", 400),
    "INFO auth: session opened for user{m} from 10.0.{m}.7": ("normal", 250),
    "INFO cache: evicted {m} entries, {n} remain": ("normal", 200),
    "INFO cron: job {n} finished after {m} s": ("normal", 130),
    "WARN pool: connection {n} was slow to open": ("normal", 20),
    "ERROR db: deadlock detected, transaction {n} rolled back": ("deadlock", 8),
    "ERROR worker: out of memory, killed process {n}": ("out of memory", 6),
}
NEW_LOG_LINE = {"ERROR tls: certificate has expired, handshake {n} refused": ("expired certificate", 5)}
TICKETS = {  # phrases, of which a ticket has one from each list: class and weight
    (
        ("where is my", "please track my", "I am still waiting for my", "any news of my"),
        ("parcel", "delivery", "order", "package"),
        ("from last week", "that was due today", "to the office"),
    ): ("routine", 500),
    (
        ("how do I reset my", "I forgot my", "help me change my", "I cannot log in with my"),
        ("password", "account name", "login code"),
        ("on the website", "in the app", "on my phone"),
    ): ("routine", 300),
    (
        ("I want to return the", "can I exchange the", "please refund the"),
        ("jacket", "shoes", "lamp", "kettle"),
        ("as the size is wrong", "as I dislike the colour", "that I bought by mistake"),
    ): ("routine", 200),
    (
        ("smoke came from the", "sparks and smoke flew from the", "I burned my hand on the"),
        ("battery", "charger", "battery charger"),
        ("when it overheated", "and it caught fire", "and it melted"),
    ): ("fire hazard", 15),
    (
        ("erase all", "under privacy law, delete", "you must delete"),
        ("personal data", "personal records", "stored data"),
        ("held about me", "or I tell the regulator", "within thirty days"),
    ): ("data request", 15),
}
OPENINGS = ("Hello,", "Hi,", "Good morning,", "Dear team,", "Quick question:", "Sorry to bother you,")
CLOSINGS = ("Thanks.", "Regards.", "Please reply soon.", "Thank you very much.", "Best wishes.")


def payments(month: int, n_rows: int = 3000) -> pl.DataFrame:
    """Four weeks of payments. A stolen card shows only beside its customer's usual amounts."""
    rng = np.random.default_rng(month)
    customer = rng.integers(N_CUSTOMERS, size=n_rows)
    kind = rng.choice(["legitimate", "stolen card", "card testing"], n_rows, p=[0.975, 0.01, 0.015])
    amount = 5 * 1.04**customer * rng.lognormal(0, 0.25, n_rows)
    amount[kind == "stolen card"] *= 12
    declines = rng.poisson(np.where(kind == "card testing", 9, 0.1))
    seconds = np.sort(rng.integers(28 * 86_400, size=n_rows))
    columns = {
        "payment_id": [f"P{month}{row:05}" for row in range(n_rows)],
        "time": [datetime(2026, month, 1) + timedelta(seconds=int(second)) for second in seconds],
        "customer_id": [f"C{number:03}" for number in customer],
        "amount": amount.round(2),
        "declines": declines,
        "kind": kind,
    }
    return pl.DataFrame(columns)


def draw(choices: dict, n_rows: int, rng: np.random.Generator) -> list[tuple]:
    """Pairs of a key of `choices` and its class, drawn by weight."""
    pairs = [(key, kind) for key, (kind, _) in choices.items()]
    weights = np.array([weight for _, weight in choices.values()])
    return [pairs[position] for position in rng.choice(len(pairs), n_rows, p=weights / weights.sum())]


def log(day: int, wordings: dict, n_rows: int = 1000) -> pl.DataFrame:
    rng = np.random.default_rng(day)
    rows = []
    for minute, (wording, kind) in enumerate(draw(wordings, n_rows, rng)):
        time = datetime(2026, 3, day) + timedelta(minutes=minute)
        message = wording.format(n=rng.integers(10_000), m=rng.integers(200))
        rows.append({"line": f"{time} {message}", "kind": kind})
    return pl.DataFrame(rows)


def tickets(week: int, n_rows: int = 600) -> pl.DataFrame:
    rng = np.random.default_rng(week)
    rows = []
    for number, (phrases, kind) in enumerate(draw(TICKETS, n_rows, rng)):
        request = " ".join(rng.choice(options) for options in phrases)
        text = f"{rng.choice(OPENINGS)} {request}. {rng.choice(CLOSINGS)}"
        rows.append({"ticket_id": f"T{week}{number:04}", "text": text, "kind": kind})
    return pl.DataFrame(rows)


def stars(field: int, n_rows: int = 2000) -> pl.DataFrame:
    """White dwarfs are blue and faint, and quasars hardly move. One colour in fifty is missing."""
    rng = np.random.default_rng(field)
    kind = rng.choice(["main sequence", "white dwarf", "quasar"], n_rows, p=[0.98, 0.012, 0.008])
    colour = np.where(kind == "white dwarf", rng.normal(0.2, 0.2, n_rows), rng.uniform(0.3, 2.5, n_rows))
    magnitude = np.where(kind == "white dwarf", 12, 2 + 3.5 * colour) + rng.normal(0, 0.4, n_rows)
    colour[rng.random(n_rows) < 0.02] = np.nan
    columns = {
        "source_id": [f"S{field}{row:05}" for row in range(n_rows)],
        "ra": rng.uniform(10 * field, 10 * field + 10, n_rows),
        "dec": rng.uniform(-5, 5, n_rows),
        "colour": colour,
        "magnitude": magnitude,
        "proper_motion": np.where(kind == "quasar", 0.05, 10) * rng.lognormal(0, 0.4, n_rows),
        "kind": kind,
    }
    return pl.DataFrame(columns)


def tables(job: str) -> dict[str, pl.DataFrame]:
    match job:
        case "fraud":
            return {"march.csv": payments(3), "april.csv": payments(4)}
        case "logs":
            return {"app.log.1": log(1, LOG_LINES), "app.log": log(2, LOG_LINES | NEW_LOG_LINE)}
        case "tickets":
            return {"tickets.csv": tickets(1), "new-tickets.csv": tickets(2)}
        case "science":
            return {"field-1.csv": stars(1), "field-2.csv": stars(2)}
    sys.exit("name one of: fraud, logs, tickets, science")


def write_lines(path: Path, lines: pl.Series) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    samples = tables(" ".join(sys.argv[1:]))
    if taken := [name for name in samples if Path(name).exists()]:
        sys.exit(f"{taken[0]} exists; run this in an empty folder")
    Path("truth").mkdir(exist_ok=True)
    for name, table in samples.items():
        write_lines(Path("truth", f"{name}.txt"), table.drop_in_place("kind"))
        if name.endswith(".csv"):
            table.write_csv(name, datetime_format="%F %T")
        else:
            write_lines(Path(name), table["line"])
