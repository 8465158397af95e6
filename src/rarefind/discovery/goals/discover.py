"""Look for a class not seen yet, by the chosen strategy."""

import numpy as np

from rarefind.discovery.goals.protocol import Request, Setting, one_by_one
from rarefind.discovery.knowledge import Knowledge


class Discover:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting

    def ask(self, knowledge: Knowledge, request: Request) -> np.ndarray:
        return one_by_one(self._setting.find_new_class, knowledge, request.n_rows)


prepare = Discover
