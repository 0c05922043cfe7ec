"""What a gate measured and what it did not, for the person who signs its verdict."""

from typing import Literal

from dsdiff_ops.model.base import Data, optional
from dsdiff_ops.model.wording import percent

NO_PROOF = (
    "This is no proof of privacy. A pass means that these checks found nothing over their limits in these rows. "
    "A stronger attack, other knowledge of the people, or a second release may reveal more."
)


class Check(Data):
    """Of a check that is made many times, such as once for each column, the case that came nearest to its limit."""

    kind: str
    check: str
    limit_name: str
    table: str | None = optional()
    subject: str = ""
    value: float
    interval: tuple[float, float] | None = optional()
    limit: float
    yardstick: float
    is_share: bool = True
    state: Literal["passed", "failed", "waived"]

    def said(self, figure: float) -> str:
        return percent(round(min(max(figure, 0), 1), 5)) if self.is_share else f"{figure:.2f}"

    @property
    def cells(self) -> list[str]:
        """Its row of the record's table."""
        value = self.said(self.value) + (" ({} to {})".format(*map(self.said, self.interval)) if self.interval else "")
        where = ": ".join(filter(None, [self.table, self.subject]))
        return [self.kind, self.check, where, value, self.said(self.limit), self.said(self.yardstick), self.state]


class Record(Data):
    preset: str
    waivers: list[str]
    checks: list[Check]
    not_checked: list[str]
    digests: dict[str, str]
    version: str
    seed: int
    disclaimer: str = NO_PROOF

    @property
    def terms(self) -> str:
        """What the verdict was reached under."""
        waived = " ".join(f"Waiver: {waiver}" for waiver in self.waivers) or "Nothing was waived."
        return f"The preset is {self.preset}. {waived}"
