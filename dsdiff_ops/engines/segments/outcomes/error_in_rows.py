"""A model's error in the rows of a finding."""

from dsdiff_ops.model import Data


class ErrorInRows(Data):
    measure: str
    reference: float | None
    current: float | None
    overall_change: float
    contribution: float
    part_of_change: float | None
