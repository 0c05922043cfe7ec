"""A model's error in the rows of a finding."""

from functools import partial

from dsdiff_ops.model import Data
from dsdiff_ops.model.wording import number, percent


class ErrorInRows(Data):
    measure: str
    reference: float | None
    current: float | None
    overall_change: float
    contribution: float
    part_of_change: float | None

    def __str__(self) -> str:
        shown = percent if self.measure == "error rate" else partial(number, digits=3)
        if not (known := [shown(error) for error in (self.reference, self.current) if error is not None]):
            return ""
        verb = "went from" if len(known) == 2 else "was" if self.current is None else "is"
        text, part = f"The model's {self.measure} in these rows {verb} {' to '.join(known)}", self.part_of_change or 0
        share = "all" if part > 0.95 else f"{part:.0%}"
        return text + f", which makes up {share} of the change in its overall error" * (0.1 <= part <= 1.5)
