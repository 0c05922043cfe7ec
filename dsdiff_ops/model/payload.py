"""What one kind of finding knows of itself. Its subclasses lie beside their engines, in modules named `payloads`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import ConfigDict

from dsdiff_ops.model.base import Data, Side
from dsdiff_ops.model.performance import Nature
from dsdiff_ops.model.predicate import Condition, alike, rule
from dsdiff_ops.model.series import Statistic
from dsdiff_ops.model.values import Value, unwrapped
from dsdiff_ops.model.wording import Terms, name, names

if TYPE_CHECKING:
    from dsdiff_ops.model.findings import Finding

ENGINE_ENTRY_POINTS = "dsdiff_ops.engines"
Severity = Literal["low", "medium", "high"]
_BY_TAG: dict[str, type[Payload]] = {}

Retesting = Literal["share", "engine", "silence", "statistics"]


class Payload(Data):
    """Its fields become the finding's `detail`. By itself it is the payload of a free-form finding."""

    model_config = ConfigDict(defer_build=True)  # a run makes few of the hundred kinds

    kind: ClassVar[str] = ""
    tag: ClassVar[str] = ""  # what stored records know the class by
    precedence: ClassVar[int] = 0  # among the findings that decide, the lowest comes first
    # What a monitor tests when a later run does not report it: its rule's share, that its engine looked again, or
    # that its statistics are sound.
    retested_by: ClassVar[Retesting] = "share"
    about_cells: ClassVar[bool] = False  # a table of rows shows it better than texts or media do
    is_remark: ClassVar[bool] = False  # on one column, and left out where a better finding is about that column
    is_of_the_mix: ClassVar[bool] = False  # a distribution moved, with no fault to account for it
    is_mentioned: ClassVar[bool] = False  # it only describes, and is in the summary even beside `no_drift`
    is_cluster: ClassVar[bool] = False  # a group of similar examples, which other data cannot find again
    is_relation: ClassVar[bool] = False  # it is about how its first two columns go together

    moved_along: list[str] = []  # other columns that the same cause moved
    warning: bool = False  # it would decide, but the user set its kind to warn only
    illustrates: int | None = None  # the rank of the finding under which it is shown
    beyond_chance: bool = False  # it only describes, but passed a test of its own

    def __init_subclass__(cls, kind: str = "", variant: str = "", **more: Any) -> None:
        super().__init_subclass__(**more)
        if kind:
            cls.kind, cls.tag = kind, f"{cls.__module__.partition('.')[0]}:{kind}" + f"/{variant}" * bool(variant)
            _BY_TAG[cls.tag] = cls

    def sentence(self, finding: Finding, terms: Terms) -> str:
        """It is called after masking, when any `Value`, and any value in `where`, may be the word for withheld."""
        if finding.where:
            return f"Rows where {rule(finding.where)} {finding.moved}."
        return f"A change of kind {name(finding.kind)} was found in {names(finding.columns) or 'the data'}."

    def detail(self, finding: Finding) -> dict[str, Any]:
        return dict(unwrapped(self))

    def identity(self, finding: Finding) -> Hashable:
        """Only findings with equal identities can be one finding on two days."""
        return finding.kind

    def resembles(self, finding: Finding, other: Finding) -> bool:
        """Whether two with equal identities are, whatever their exact thresholds."""
        if finding.where and other.where:
            return finding.change * other.change > 0 and alike(finding.where, other.where)
        return {*finding.columns} == {*other.columns} and finding.change * other.change >= 0

    def size(self, finding: Finding) -> float:
        """About the share of rows that it touches."""
        return abs(finding.change)

    def severity(self, finding: Finding) -> Severity:
        size = self.size(finding)
        return "high" if size >= 0.1 else "low" if 0 < size < 0.02 else "medium"

    def nature(self, finding: Finding) -> Nature:
        """It says how its cost to a model is worked out, and what to do about it."""
        return "mix" if self.is_of_the_mix or self.is_cluster else "fault"

    def needs_a_remedy(self, finding: Finding) -> bool:
        """Where other rows arrive and nothing is broken, the advice on the model says what to do."""
        is_a_mix = self.is_of_the_mix and self.nature(finding) == "mix"
        return finding.impact is None or finding.impact.is_fault or not is_a_mix

    def restates(self, finding: Finding, earlier: Finding) -> bool:
        """Whether a finding that ranks higher in the same report says it already."""
        covers = earlier.payload.is_remark or (earlier.decides and len({test.column for test in earlier.where}) <= 1)
        return self.is_remark and covers and finding.columns[0] in (*earlier.columns, *earlier.payload.moved_along)

    def placed(self, finding: Finding, ranked: list[Finding], tables: Mapping[Side, Any]) -> Finding:
        """The finding, once it knows the report's others."""
        return finding

    def unsound(self) -> list[Statistic]:
        """The statistics per window that it moved. A monitor does not learn from them while it lasts."""
        return []

    def own_statistics(self) -> list[Statistic]:
        """Those of them that must be sound again for it to be over."""
        return []

    def began(self) -> float | None:
        """The time at which it did, where that is before its own window."""
        return None

    def earlier_run(self) -> str | None:
        """The run whose rows it is about, where that is not its own."""
        return None

    def source(self) -> list[Condition]:
        """The rule for the sources that it is confined to."""
        return []

    def averaged(self, finding: Finding) -> Value | None:
        """Where it is about a column's mean in its rows, and not their share. With a raw value, that one's share."""
        return None

    def needs_its_examples(self, finding: Finding) -> bool:
        """Whether the reader is sent to them, where they are shown."""
        return False

    def defining_phrase(self) -> Value | None:
        """For a finding whose rows are the texts that hold a phrase."""
        return None

    def highlights(self) -> list[Any]:
        """What to mark in its examples: phrases and attributes of texts, or a stretch of each clip or signal."""
        return []


def payload_class(tag: str) -> type[Payload]:
    """The free-form one where the plug-in that wrote it is no longer installed."""
    if tag and tag not in _BY_TAG:
        import_payloads(tag.partition(":")[0])
    return _BY_TAG.get(tag, Payload)


@cache
def import_payloads(package: str) -> None:
    root = Path(__file__).parent.parent
    own = (".".join(path.relative_to(root.parent).with_suffix("").parts) for path in root.rglob("payloads.py"))
    for module in [*own, *(point.module for point in entry_points(group=ENGINE_ENTRY_POINTS))]:
        if module.partition(".")[0] == package:
            import_module(module)
