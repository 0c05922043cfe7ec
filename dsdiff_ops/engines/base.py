"""The contract of an engine: settings as fields, a role, the products that it needs, and one method."""

from abc import abstractmethod
from typing import ClassVar, Literal

from dsdiff_ops.model import Result, Schema
from dsdiff_ops.products.base import Context, Step

# decides: its findings set the verdict, and its finding nothing can mean `no_drift`.
# guards: its findings set the verdict, and so does its failure, but it cannot vouch for the data alone.
# stands_in: it decides where no engine that does was chosen.
Role = Literal["decides", "guards", "stands_in", "describes"]


class Engine(Step):
    question: ClassVar[str] = ""  # what it answers, in plain words; the heading of its part of the report
    adds: ClassVar[str] = ""  # one sentence on what its findings add, where they stand under one that decides
    role: ClassVar[Role] = "describes"
    marks_values: ClassVar[bool] = False  # its evidence and notes hold no cell outside a `Value`
    judges_a_model: ClassVar[bool] = False  # it runs after the others that set the verdict, and weighs their findings
    policy: ClassVar[str | None] = None  # the only one that may run it

    @abstractmethod
    def explain(self, context: Context) -> Result:
        """Raise `NotApplicableError` where the data gives the engine nothing to do."""

    @property
    def needs_all_rows(self) -> bool:
        """Of the current side. A database's are then copied, and not sampled."""
        return False

    def repeat_keys(self, schema: Schema) -> list[list[str]]:
        """The sets of columns whose distinct rows it wants counted in a large source."""
        return []
