"""Look for a class not seen yet, by the chosen strategy.

The default strategy may pass over a large or striking group that looks like a known class. Once it has all but stopped
finding, each such group gets a question, since the outlook does not advise stopping before that.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rarefind.discovery.goals.protocol import Request, Setting, one_by_one
from rarefind.discovery.knowledge import Knowledge
from rarefind.discovery.strategies.auto import Auto
from rarefind.discovery.strategies.protocol import Evidence

if TYPE_CHECKING:
    from rarefind.discovery.strategies.later import Later


class Discover:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting

    def ask(self, knowledge: Knowledge, request: Request) -> np.ndarray:
        group = None
        is_default = isinstance(self._setting.strategy, Auto)
        if is_default:
            group = self._setting.goal("auto").forecast(knowledge).group

        def pick(evidence: Evidence) -> int:
            if group is not None and evidence.is_open[group.points[0]]:
                return int(group.points[0])
            if is_default and knowledge.pool.has_earlier:
                return self._later.pick(knowledge, evidence)
            return self._setting.find_new_class(evidence)

        return one_by_one(pick, knowledge, request.n_rows)

    @cached_property
    def _later(self) -> "Later":
        from rarefind.discovery.strategies.later import Later  # it loads the detector's parts

        return Later(self._setting.pool, self._setting.find_new_class, self._setting.seed)


prepare = Discover
