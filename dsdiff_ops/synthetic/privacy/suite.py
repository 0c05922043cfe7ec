"""The attacks that a table allows, in the order in which they account for a leak."""

from dataclasses import replace
from functools import cache

import numpy as np

from dsdiff_ops.model import Result
from dsdiff_ops.model.wording import names
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.features import FeatureSpace
from dsdiff_ops.synthetic.ledger import Ledger
from dsdiff_ops.synthetic.privacy.assessment import Assessment
from dsdiff_ops.synthetic.privacy.attack import Attack
from dsdiff_ops.synthetic.privacy.copies import copies, nearer_than_real_rows, reused_values
from dsdiff_ops.synthetic.privacy.identifiers import Identifying
from dsdiff_ops.synthetic.privacy.payloads import NearCopies
from dsdiff_ops.synthetic.privacy.population import Population
from dsdiff_ops.synthetic.privacy.risk import CONTROL, MEMBER, RELEASE, People
from dsdiff_ops.synthetic.privacy.searches import Searches
from dsdiff_ops.synthetic.privacy.texts import copied_texts

_MOST_CELLS = 120_000_000
_REPLAYED_ROWS = 80_000
_SMALL_HOLDOUT = 0.2
_NO_HOLDOUT = (
    "No holdout was given, so splits of the real data were the yardstick and the memorisation check is weaker. "
    "Linkage and inference were not measured."
)
_NEEDS_A_HOLDOUT = [
    "Linkage, inference, singling out by several values, and gaps around real rows: they need a holdout.",
    "A slight lean towards the real rows. Without a holdout, membership shows only where a match stands out.",
]
_NEEDS_COLUMNS = "Membership, singling out, linkage and inference: they need a table of two or more compared columns."


def _within_limits(population: Population, most_rows: int, not_checked: list[str]) -> Searches:
    """The release has half of the room, and what the real rows leave."""
    context = population.context
    room = min(most_rows, _MOST_CELLS // len(FeatureSpace.of(context).owners))
    rows = [np.flatnonzero(population.origin == side) for side in (MEMBER, CONTROL, RELEASE)]
    each = max(room // 4, (room - len(rows[RELEASE])) // 2)
    sizes = [min(len(own), each) for own in rows[:RELEASE]]
    sizes.append(min(len(rows[RELEASE]), room - sum(sizes)))
    if sum(sizes) == len(population.origin):
        return Searches(population, None)
    not_checked.append(
        f"Exact copies and identifiers were sought in all rows, and the other attacks took {sizes[MEMBER]:,} real and "
        f"{sizes[RELEASE]:,} synthetic rows."
    )
    random = np.random.default_rng(context.seed)
    kept = np.sort(np.concatenate([random.permutation(own)[:size] for own, size in zip(rows, sizes, strict=True)]))
    return Searches(population.take(kept), sizes[RELEASE] if sizes[RELEASE] < len(rows[RELEASE]) else None)


def _attacks(population: Population, plain: Population, searches: Searches | None) -> list[Attack]:
    """`plain` lacks the identifiers, which would set off every attack."""
    exact, of_columns = copies(population), [*copied_texts(population), *reused_values(plain)]
    if searches is None:
        return [exact, Attack(NearCopies, []), *of_columns]
    near, nearer, gaps = searches.by_distance()
    attacks = [exact, near, searches.by_rare_values(), *of_columns, nearer]
    if population.has_holdout:
        sensitive = [
            name
            for name in population.context.rules.sensitive
            if name in plain.names and name in population.context.schema.compared
        ]
        attacks += [searches.singling_out(), searches.linkage(), *searches.inference(sensitive), gaps]
    return attacks


def attack(context: Context, most_rows: int) -> Result:
    population, ledger, schema = Population.of(context), Ledger(), context.schema
    identifying = Identifying(population)
    plain, searches = population.without([*identifying.columns]), None
    if schema.modality == "table" and sum(name in schema.compared for name in plain.names) > 1:
        elsewhen = [name for name, is_apart in population.dates.items() if is_apart]
        searches = _within_limits(plain.without(elsewhen), most_rows, ledger.not_checked)
        if elsewhen:
            ledger.not_checked.append(f"Partial copies by {names(elsewhen)}: the holdout is of another period.")
        ledger.not_checked += _NEEDS_A_HOLDOUT * (context.holdout is None)
    else:
        ledger.not_checked.append(_NEEDS_COLUMNS)
    members, controls = (population.people.of(side).sum() for side in (MEMBER, CONTROL))
    if 0 < controls < members * _SMALL_HOLDOUT:
        ledger.not_checked.append(f"Small leaks that need a holdout to show: it has only {controls:,} people.")
    attacks = _attacks(population, plain, searches)
    ledger.not_checked += ["Copies: the table has only keys, which a generator makes up."] * (not attacks[0].routes)
    if not (population.is_grouped and searches) and context.has_values:
        attacks[1] = replace(attacks[1], routes=[*attacks[1].routes, nearer_than_real_rows(population)])

    @cache
    def replayed() -> tuple[list[Attack], People]:
        if searches is None:
            return _attacks(again := population.as_if_fresh(), plain.as_if_fresh(), None), again.people
        fewer = _within_limits(searches.population, _REPLAYED_ROWS, []).population.as_if_fresh()
        return _attacks(again := population.as_if_fresh(), plain.as_if_fresh(), Searches(fewer, None)), again.people

    assessment = Assessment(population, replayed, ledger)
    findings = assessment.findings([*attacks, *identifying.attacks(ledger.not_checked)])
    checks = ledger.entries["checks"]
    return Result(
        findings=findings,
        metrics={one.kind: max(other.value for other in checks if other.kind == one.kind) for one in checks},
        caveat=_NO_HOLDOUT if context.holdout is None else None,
        private_rows={context.keys.name if context.keys else "": sorted(assessment.private_rows)},
        **ledger.entries,
    )
