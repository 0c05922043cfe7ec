"""A table with properties of its content as extra columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dsdiff_ops.data.rules import matches
from dsdiff_ops.data.window import Window
from dsdiff_ops.model import Condition
from dsdiff_ops.stats.draws import drawn


class DescribedWindow(Window):
    """Only some rows may have been measured. Samples are drawn from those, and so is a rule on a property counted."""

    def __init__(self, table: Window, properties: pd.DataFrame) -> None:
        vars(self).update(vars(table), _stored=table._stored)
        self.properties = properties

    def _draw(self, limit: int, seed: int) -> np.ndarray:
        return drawn(self.properties.index.to_numpy(), limit, seed)

    def column(self, name: str) -> pd.Series:
        if name in self.properties:
            return self.properties[name].reindex(self._stored.index)
        return super().column(name)

    def _measured(self, where: Sequence[Condition]) -> np.ndarray | None:
        if not any(condition.column in self.properties for condition in where):
            return None
        frame = self.take({condition.column for condition in where}, self.properties.index.to_numpy())
        return frame.index[matches(frame, where)].to_numpy()

    def share(self, where: Sequence[Condition]) -> float:
        found = self._measured(where)
        return super().share(where) if found is None else len(found) / len(self.properties)

    def positions(self, where: Sequence[Condition]) -> np.ndarray:
        found = self._measured(where)
        return super().positions(where) if found is None else found
