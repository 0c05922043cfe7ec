"""The failures of a model that is trained on the synthetic rows."""

from dsdiff_ops.model import Finding, Side
from dsdiff_ops.model.wording import name
from dsdiff_ops.synthetic.failure import UPSETTING, OverLimit, Words
from dsdiff_ops.synthetic.fidelity.payloads import ChangedPair, LostRelations


class LostSkill(OverLimit, kind="utility", variant="skill"):
    precedence, measure, title = 6, "skill lost", "a model's skill"
    skill: dict[Side, float]
    auc: dict[Side, float] | None = None  # of classes

    def words(self, finding: Finding) -> Words:
        target, figures = (
            name(finding.columns[0]),
            self.auc or {side: max(one, 0) ** 0.5 for side, one in self.skill.items()},
        )
        measure = "an AUC" if self.auc else "a rank correlation"
        statement = (
            f"A model of {target} trained on the synthetic rows has {measure} of "
            f"{figures['current']:.2f} on real rows, against {figures['reference']:.2f} for one trained on real rows"
        )
        return statement, f"Generate {target} given the other columns"

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        if isinstance(cause.payload, ChangedPair):
            named = {*cause.columns, *cause.payload.relations}
            return isinstance(cause.payload, LostRelations) or bool(named & {*finding.columns})
        return cause.kind in UPSETTING or (cause.kind == "missing_mode" and cause.columns == finding.columns)


class MovedReliance(OverLimit, kind="utility", variant="reliance"):
    precedence, measure, title, limit_name = 8, "reliance moved", "what a model relies on", "reliance"

    def follows_from(self, finding: Finding, cause: Finding) -> bool:
        is_of_its_columns = cause.kind in ("marginal", "dependence", "sequence") and {*cause.columns} & {
            *finding.columns
        }
        return cause.kind in UPSETTING or isinstance(cause.payload, LostRelations) or bool(is_of_its_columns)

    def words(self, finding: Finding) -> Words:
        target, more, less = map(name, finding.columns)
        statement = f"A model of {target} trained on the synthetic rows relies more on {more}, and less on {less}"
        return statement, f"Check how the generator ties {target} to {more} and to {less}"
