"""The contract of an engine: settings as fields, the products that it needs, and one method."""

from abc import abstractmethod
from typing import ClassVar

from dsdiff_ops.model import Result
from dsdiff_ops.products.base import Context, Step


class Engine(Step):
    question: ClassVar[str] = ""  # what it answers, in plain words; the heading of its part of the report

    @abstractmethod
    def explain(self, context: Context) -> Result:
        """Raise `NotApplicableError` where the data gives the engine nothing to do."""

    @property
    def guards_verdict(self) -> bool:
        """Whether `no_drift` would be a false claim had this engine not finished."""
        return False
