"""Follow the advice. Each question is offered as the goal that it stands for."""

from functools import lru_cache, partial

import numpy as np

from rarefind.discovery.advice import Advice, advise
from rarefind.discovery.goals.protocol import Request, Setting
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.outlook import Forecaster
from rarefind.learning.answers import Offer
from rarefind.learning.labels import Label


class Advised:
    def __init__(self, setting: Setting) -> None:
        self._goal = setting.goal
        # The page asks for both several times for each answer.
        self.forecast = lru_cache(maxsize=1)(Forecaster(setting.pool))
        self.advice = lru_cache(maxsize=1)(self._advise)

    def _advise(self, knowledge: Knowledge) -> Advice:
        return advise(knowledge, self.forecast(knowledge), partial(self._has_run_dry, knowledge))

    def ask(self, knowledge: Knowledge, request: Request) -> dict[int, Offer]:
        """Once the advice is to train, further questions refine."""
        advice = self.advice(knowledge)
        goal = "refine" if advice.goal == "train" else advice.goal
        if advice.like is not None:
            request = request._replace(like=knowledge.evidence.names.index(advice.like))
        offers = self._goal(goal).ask(knowledge, request)
        if isinstance(offers, np.ndarray):
            return dict.fromkeys(offers.tolist(), Offer(goal))
        return offers

    def _has_run_dry(self, knowledge: Knowledge, label: Label) -> bool:
        return self._goal("collect").has_run_dry(knowledge.evidence, knowledge.evidence.names.index(label))


prepare = Advised
