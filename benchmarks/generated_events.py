"""Tables of events by entity, whose rare kinds mostly look ordinary until they are seen beside the entity's past.

Each table covers `N_DAYS` days, and has its truth in the column `kind`. Its first column is the entity.
"""

import numpy as np
import polars as pl

N_DAYS = 90
DAY = 86_400
START = np.datetime64("2026-01-05", "ms")
ROWS_PER_ENTITY = 100
ROWS_PER_EPISODE = 2000  # of the table, for each episode of each rare kind
NORMAL = "normal"


class Events:
    """Ordinary rows, and episodes that are added to them. `draw(who)` gives the other cells for those entities."""

    def __init__(self, rng, who, seconds, draw):
        self.rng = rng
        self.draw = draw
        self.who = who
        self.parts = [self._rows(who, seconds, NORMAL)]

    def _rows(self, who, seconds, kind):
        return {"who": who, "seconds": seconds, **self.draw(who), "kind": np.full(len(who), kind, object)}

    def starts(self):
        """An entity and a moment for each episode."""
        n_episodes = max(3, len(self.who) // ROWS_PER_EPISODE)
        moments = (5 + (N_DAYS - 6) * (np.arange(n_episodes) + self.rng.random(n_episodes)) / n_episodes) * DAY
        return zip(self.rng.choice(self.who, n_episodes), moments, strict=True)

    def add(self, kind, *, n_rows, pause):
        """Yield the rows of each episode, which are ordinary until the caller changes them."""
        for who, moment in self.starts():
            size = self.rng.integers(n_rows[0], n_rows[1] + 1)
            self.parts.append(self._rows(np.full(size, who), moment + self.rng.exponential(pause, size).cumsum(), kind))
            yield self.parts[-1]

    def stretches(self, n_rows):
        """Yield the ordinary cells, and the positions in them of the next rows of each episode's entity."""
        cells = self.parts[0]
        for who, moment in self.starts():
            rows = np.flatnonzero((cells["who"] == who) & (cells["seconds"] > moment))
            yield cells, rows[np.argsort(cells["seconds"][rows])][:n_rows]

    def frame(self, entity):
        cells = {name: np.concatenate([part[name] for part in self.parts]) for name in self.parts[0]}
        cells["kind"] = cells["kind"].tolist()
        who = cells.pop("who")
        times = START + 1000 * cells.pop("seconds").astype(np.int64)
        return pl.DataFrame({entity: who, "time": times, **cells}).filter(pl.col("kind") != "").sort("time", entity)


def at_random(rng, n_rows):
    """Entities of which some are far busier than others, and times."""
    activity = rng.lognormal(0, 0.7, max(10, n_rows // ROWS_PER_ENTITY))
    return rng.choice(len(activity), n_rows, p=activity / activity.sum()), rng.uniform(0, N_DAYS * DAY, n_rows)


def regularly(rng, n_rows):
    """Entities that each report once a day."""
    n_entities = max(10, n_rows // N_DAYS)
    who = np.tile(np.arange(n_entities), N_DAYS)
    phases = rng.uniform(0, DAY - 60, n_entities)
    return who, np.repeat(np.arange(N_DAYS), n_entities) * DAY + phases[who] + rng.uniform(0, 60, len(who))


def habits(rng, n_entities, n_values, *, n_own, stray_share):
    """A function that draws one of each entity's own few values, or now and then any."""
    own = rng.integers(n_values, size=(n_entities, n_own))

    def draw(who):
        usual = own[who, np.minimum(rng.geometric(2 / (n_own + 1), len(who)), n_own) - 1]
        return np.where(rng.random(len(who)) < stray_share, rng.integers(n_values, size=len(who)), usual)

    return draw


def cards(n_rows, rng):
    """Payments. A stolen card pays several times its usual at new shops; a tested one makes a burst of payments."""
    who, seconds = at_random(rng, n_rows)
    level = rng.lognormal(3.5, 0.9, who.max() + 1)
    shop = habits(rng, len(level), 3000, n_own=12, stray_share=0.15)

    def draw(who):
        return {"shop_id": shop(who), "amount": (level[who] * rng.lognormal(0, 0.5, len(who))).round(2)}

    events = Events(rng, who, seconds, draw)
    for rows in events.add("stolen card", n_rows=(3, 7), pause=DAY / 3):
        rows["amount"] *= 7
        rows["shop_id"][:] = rng.integers(3000, size=len(rows["who"]))
    for rows in events.add("card testing", n_rows=(6, 12), pause=40):
        rows["amount"] = (rows["amount"] / 2).round(2)
    return events.frame("customer_id")


def logins(n_rows, rng):
    """Logins. An intruder comes from another device and country; guessing a password makes a burst of failures."""
    who, seconds = at_random(rng, n_rows)
    device = habits(rng, who.max() + 1, 5000, n_own=2, stray_share=0.015)
    country = habits(rng, who.max() + 1, 12, n_own=1, stray_share=0.01)

    def draw(who):
        return {
            "device_id": device(who),
            "country": np.array(list("ABCDEFGHIJKL"))[country(who)],
            "failed": rng.random(len(who)) < 0.08,
            "ms": rng.lognormal(5, 0.4, len(who)).round(),
        }

    events = Events(rng, who, seconds, draw)
    for rows in events.add("intruder", n_rows=(1, 4), pause=3600):
        rows["device_id"][:] = rng.integers(5000)
        rows["country"][:] = rng.choice(sorted(set("ABCDEFGHIJKL") - set(rows["country"])))
    for rows in events.add("guessing", n_rows=(6, 14), pause=20):
        rows["failed"][:] = True
    return events.frame("user")


def sensors(n_rows, rng):
    """Daily readings. One spikes or drifts while staying within the fleet's range, or comes after days of silence."""
    who, seconds = regularly(rng, n_rows)
    levels = rng.normal([60, 1000], [12, 40], (who.max() + 1, 2))
    noise = rng.lognormal(0, 0.4, levels.shape) * [0.8, 3]

    def draw(who):
        temperature, pressure = rng.normal(levels[who], noise[who]).round(2).T
        return {"temperature": temperature, "pressure": pressure}

    events = Events(rng, who, seconds, draw)
    for cells, rows in events.stretches(1):
        cells["pressure"][rows] -= 8 * noise[cells["who"][rows], 1]
        cells["kind"][rows] = "spike"
    for cells, rows in events.stretches(8):
        cells["temperature"][rows] += (3 + np.arange(len(rows))) * noise[cells["who"][rows], 0]
        cells["kind"][rows] = "drift"
    for cells, rows in events.stretches(5):
        cells["kind"][rows] = ""
        cells["kind"][rows[-1:]] = "silence"
    return events.frame("sensor_id")


def transfers(n_rows, rng):
    """Bank transfers with dates alone. A scam pays much to a new payee; a mule pays many new ones in a day or two."""
    who, seconds = at_random(rng, n_rows)
    level = rng.lognormal(5, 1.2, who.max() + 1)
    payee = habits(rng, len(level), 20_000, n_own=6, stray_share=0.06)

    def draw(who):
        return {"payee": payee(who), "amount": (level[who] * rng.lognormal(0, 0.7, len(who))).round(2)}

    events = Events(rng, who, seconds, draw)
    for rows in events.add("scam", n_rows=(1, 3), pause=DAY):
        rows["amount"] *= 15
        rows["payee"][:] = rng.integers(20_000)
    for rows in events.add("mule", n_rows=(8, 14), pause=DAY / 12):
        rows["payee"][:] = rng.integers(20_000, size=len(rows["who"]))
    return events.frame("account_no").with_columns(pl.col("time").dt.date(), pl.format("GB{}", "payee").alias("payee"))


def flows(n_rows, rng):
    """Network flows. A scan reaches many new hosts in seconds; a leak sends far more than that host usually does."""
    who, seconds = at_random(rng, n_rows)
    level = rng.lognormal(8, 1.5, who.max() + 1)
    peer = habits(rng, len(level), 2000, n_own=8, stray_share=0.05)

    def draw(who):
        sizes = level[who, None] * rng.lognormal([0, 1], 0.6, (len(who), 2))
        sent, received = sizes.round().T
        return {"peer_id": peer(who), "sent": sent, "received": received, "ms": rng.lognormal(4, 1, len(who)).round()}

    events = Events(rng, who, seconds, draw)
    for rows in events.add("scan", n_rows=(8, 16), pause=2):
        rows["peer_id"][:] = rng.integers(2000, size=len(rows["who"]))
    for rows in events.add("leak", n_rows=(2, 5), pause=DAY / 2):
        rows["sent"] *= 25
    return events.frame("host")


def meters(n_rows, rng):
    """Daily use of power, which slowly follows the season. A tampered meter shows a third of it; a fault, fourfold."""
    who, seconds = regularly(rng, n_rows)
    level = rng.lognormal(2.3, 0.8, who.max() + 1)
    season = 1 + 0.2 * np.sin(np.pi * seconds / (N_DAYS * DAY))
    events = Events(rng, who, seconds, lambda who: {"kwh": level[who] * season * rng.lognormal(0, 0.2, len(who))})
    for kind, n_days, factor in [("tampering", 10, 1 / 3), ("fault", 2, 4)]:
        for cells, rows in events.stretches(n_days):
            cells["kwh"][rows] *= factor
            cells["kind"][rows] = kind
    return events.frame("meter_id").with_columns(pl.col("kwh").round(2))


DESIGN_TABLES = [cards, logins, sensors]
HELD_OUT_TABLES = [transfers, flows, meters]  # the standings were not designed on these
