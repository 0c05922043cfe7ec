"""The failures of a model that is trained on the synthetic rows."""

from dsdiff_ops.model import Finding, Side
from dsdiff_ops.model.wording import name
from dsdiff_ops.synthetic.failure import OverLimit, Words


class LostSkill(OverLimit, kind="utility", variant="skill"):
    precedence, measure = 6, "skill lost"
    skill: dict[Side, float]

    def words(self, finding: Finding) -> Words:
        target, (real, synthetic) = (
            name(finding.columns[0]),
            (f"{max(figure, 0):.0%}" for figure in self.skill.values()),
        )
        explains = f"explains {synthetic} of {target} in real rows, against {real} for one trained on real rows"
        return f"A model trained on the synthetic rows {explains}", f"Generate {target} given the other columns"


class MovedReliance(OverLimit, kind="utility", variant="reliance"):
    precedence, measure = 6, "reliance moved"

    def words(self, finding: Finding) -> Words:
        target, more, less = map(name, finding.columns)
        statement = f"A model of {target} trained on the synthetic rows relies more on {more}, and less on {less}"
        return statement, f"Check how the generator ties {target} to {more} and to {less}"
