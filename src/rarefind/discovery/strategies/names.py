"""The strategies by name."""

from collections.abc import Mapping

from rarefind.discovery.strategies.auto import Auto
from rarefind.discovery.strategies.farthest import Farthest
from rarefind.discovery.strategies.interleave import Interleave
from rarefind.discovery.strategies.nndm import NNDM
from rarefind.discovery.strategies.protocol import Strategy
from rarefind.discovery.strategies.random import Random
from rarefind.discovery.strategies.seder import Seder
from rarefind.errors import InputError
from rarefind.learning.labels import Label

PRIOR_FREE: dict[str, Strategy] = {
    "auto": Auto(),
    "seder": Seder(),
    "kernel": Seder(shrink=False),
    "farthest": Farthest(),
    "random": Random(),
}
NAMES = (*PRIOR_FREE, "nndm", "interleave")
UNSEEDED = (Auto, Seder, Farthest, NNDM)  # these ask the same questions whatever the seed


def as_strategy(strategy: str | Strategy, shares: Mapping[Label, float] | None = None) -> Strategy:
    """The strategy of that name. `shares`, each class's true share of the rows, is the prior that two of them need."""
    if isinstance(strategy, Strategy):
        return strategy
    if strategy not in NAMES:
        raise InputError(f"there is no strategy {strategy!r}; choose from {', '.join(NAMES)}")
    if strategy in PRIOR_FREE:
        return PRIOR_FREE[strategy]
    if shares is None:
        example = "NNDM({'usual': 0.99, 'odd': 0.01})" if strategy == "nndm" else "Interleave(n_classes=5)"
        raise InputError(f"{strategy} needs to be told about the classes; pass strategy=rarefind.{example}")
    return NNDM(shares) if strategy == "nndm" else Interleave(len(shares))
