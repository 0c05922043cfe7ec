"""What a check measured, kept whether or not it fails, for the gate's record."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dsdiff_ops.model import Check
from dsdiff_ops.model.wording import names
from dsdiff_ops.synthetic.failure import OverLimit

if TYPE_CHECKING:
    from dsdiff_ops.synthetic.limits import Measured


@dataclass
class Ledger:
    not_checked: list[str] = field(default_factory=list)
    _nearest: dict[str, tuple[float, Check]] = field(default_factory=dict)

    def enter(self, kind: type[OverLimit], measured: Measured, *columns: str, waived: bool = False) -> Measured:
        if kind.title not in self._nearest or measured.severity > self._nearest[kind.title][0]:
            state: Any = "waived" if waived else "failed" if measured.fails else "passed"
            figures = {key: getattr(measured, key) for key in ("value", "interval", "limit", "yardstick")}
            named = {"kind": kind.kind, "check": kind.title, "limit_name": kind.limit_name or kind.kind}
            check = Check(subject=names(columns, 3), is_share=kind.is_share, state=state, **named, **figures)
            self._nearest[kind.title] = measured.severity, check
        return measured

    @property
    def entries(self) -> dict[str, Any]:
        """As fields of a `Result`."""
        return {"checks": [check for _, check in self._nearest.values()], "not_checked": self.not_checked}
