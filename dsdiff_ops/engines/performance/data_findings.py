"""What the other engines' findings say of the model's inputs and outputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsdiff_ops.engines.performance.costs import Costing
from dsdiff_ops.model import Finding, Impact
from dsdiff_ops.model.performance import Nature

_NAMED = 3  # columns of one finding


@dataclass
class DataFindings:
    costing: Costing
    all: list[Finding]

    @cached_property
    def impacts(self) -> dict[str, Impact | None]:
        return self.costing.impacts(self.all)

    def of_nature(self, nature: Nature) -> list[Finding]:
        """Besides those on the predictions."""
        costing = self.costing
        return [one for one in self.all if costing.nature(one) == nature and not costing.is_of_predictions(one)]

    @cached_property
    def used_faults(self) -> list[Finding]:
        return [*filter(self.costing.is_used, self.of_nature("fault"))]

    @cached_property
    def faulty_rows(self) -> list[np.ndarray]:
        return [self.costing.rows_of(one) for one in self.used_faults]

    @property
    def faulty_columns(self) -> list[str]:
        return list(dict.fromkeys(name for one in self.used_faults for name in one.columns[:_NAMED]))

    @cached_property
    def broken(self) -> tuple[list[str], float | None]:
        """The faulty inputs that touch the model, and what they cost in its first metric."""
        hurting = [(one, impact) for one in self.used_faults if (impact := self.impacts[one.key]) and impact.touches]
        columns = list(dict.fromkeys(name for one, _ in hurting for name in one.columns[:_NAMED]))
        costs = {impact.cost for _, impact in hurting if impact.cost is not None and impact.is_of_first_metric}
        return columns, sum(costs) if costs else None  # faults of all rows each have the whole cost

    @property
    def other_costs(self) -> float:
        impacts = (self.impacts[one.key] for one in [*self.of_nature("mix"), *self.of_nature("labels")])
        return sum(one.cost or 0 for one in impacts if one and one.touches)

    @property
    def on_predictions(self) -> list[Finding]:
        """On their values."""
        return [one for one in self.all if self.costing.is_of_predictions(one) and not one.payload.about_cells]

    @property
    def has_stuck_predictions(self) -> bool:
        return not self.broken[0] and any(self.costing.nature(one) == "fault" for one in self.on_predictions)

    @property
    def lacks_predictions(self) -> bool:
        return any(self.costing.is_of_predictions(one) and one.payload.about_cells for one in self.all)
