"""Compare the neighbourhood of each prototype on both sides."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.engines.neighbourhoods.partial import PartialPrototypes
from dsdiff_ops.engines.neighbourhoods.payloads import NeighbourhoodDistance, NeighbourhoodShare
from dsdiff_ops.model import (
    EXAMPLE_ROWS,
    MEDIA,
    SIDES,
    Bars,
    Curve,
    Evidence,
    Finding,
    Gallery,
    Grid,
    Profile,
    Result,
    Terms,
    Typical,
    Value,
)
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.content.views import group_name
from dsdiff_ops.products.features import Features
from dsdiff_ops.products.media.exhibits import exhibit
from dsdiff_ops.products.profiles import leading, typical
from dsdiff_ops.products.prototypes import Prototypes, among_prototypes
from dsdiff_ops.products.representation import Representation
from dsdiff_ops.stats.deduplicate import deduplicate
from dsdiff_ops.store.bundles import Bundle

if TYPE_CHECKING:
    import pandas as pd

    from dsdiff_ops.stats.confirmer import Confirmer
    from dsdiff_ops.stats.neighbourhoods import Comparison

_TELLING = 0.1  # a squared distance from the mean, in standard deviations


@dataclass(frozen=True)
class Neighbourhood:
    label: str
    comparison: Comparison
    members: tuple[pd.DataFrame, pd.DataFrame]  # per side, the rows nearest to the prototype first
    profile: list[Typical]  # the columns that set its rows apart
    moved: list[str]  # the columns in which its rows' distance changed most
    cosine: bool = False
    phrases: list[Value] = field(default_factory=list)

    @property
    def mean_distances(self) -> list[float | None]:
        return [float(side.mean()) if len(side) else None for side in self.comparison.distances]


class Neighbourhoods(Engine):
    name = "neighbourhoods"
    effort = 0.5
    role = "stands_in"
    marks_values = True
    question = "Which kinds of row became commoner, rarer or less typical?"
    adds = "Groups of similar rows show which kind of row is most affected."
    needs = (Features, Prototypes)

    alpha: float = Field(0.005, gt=0, lt=1)
    min_change: float = Field(0.02, ge=0, le=1)
    min_ratio: float = Field(1.2, ge=1)
    min_distance_change: float = Field(0.15, ge=0)
    min_rows: int = Field(100, ge=1)
    partial: PartialPrototypes = PartialPrototypes()

    def explain(self, context: Context) -> Result:
        places, prototypes = Representation.of(context), context.product(Prototypes)
        reference, current = (places.sample(side, places.space.sample_rows) for side in SIDES)
        held_out = reference.drop(index=prototypes.arrays["fitted"])
        found = _neighbourhoods(context, places, prototypes, held_out, current)
        from dsdiff_ops.stats.confirmer import Confirmer
        from dsdiff_ops.stats.subgroups.sample import Limits

        sides = np.repeat([False, True], [len(held_out), len(current)])
        confirmer = Confirmer.of(sides, np.ones_like(sides), Limits(self.alpha)).part(1 / (2 * len(found)))
        findings = _said_once(
            [_finding(context, one, *change) for one in found for change in self._changes(one, confirmer)]
        )
        metrics: dict[str, float | None] = {
            "prototypes": len(found),
            "moved_share": sum(abs(one.comparison.nspd) for one in found) / 2,
        }
        for one in found:
            metrics |= {f"nspd/{one.label}": one.comparison.nspd, f"nsdd/{one.label}": one.comparison.nsdd}
        is_table = context.schema.modality == "table" and not places.cosine
        partial = self.partial.explain(context, prototypes.arrays["centres"]) if is_table else Result()
        evidence: list[Evidence] = [
            _share_bars(context.terms, found, len(held_out), len(current)),
            _distance_bars(found),
            _table(context.terms, found),
            *partial.evidence,
        ]
        if context.schema.modality in MEDIA:
            evidence.insert(0, _gallery(context, found))
        if rows := prototypes.values.get("rows"):
            cells = [
                [one.label, *(Value.of(name, cell, "cell") for name, cell in row.items())]
                for one, row in zip(found, rows, strict=True)
            ]
            evidence.append(Grid(title="The prototypes", columns=["prototype", *rows[0]], rows=cells))
        if "curve" in prototypes.arrays:
            evidence.append(_count_curve(prototypes.arrays["curve"], len(found)))
        return Result(
            findings=findings,
            metrics=metrics | partial.metrics,
            evidence=evidence,
            notes=context.sampling_notes(places.most_rows) + partial.notes,
            rows_needed=self.min_rows if min(len(reference), len(current)) < self.min_rows else None,
        )

    def _changes(self, one: Neighbourhood, confirmer: Confirmer) -> list[tuple[bool, float, float]]:
        """Whether each is of the distance and not of the share, its p-value, and its size."""
        figures, findings = one.comparison, list[tuple[bool, float, float]]()
        smaller, larger = sorted(figures.shares)
        sizeable = larger - smaller >= self.min_change and larger >= self.min_ratio * smaller
        if sizeable and (p_value := confirmer.adjusted(figures.nspd_p_value)):
            findings.append((False, p_value, larger - smaller))
        before, after = one.mean_distances
        # A neighbourhood that has doubled is described by its new rows, and its share says all there is to say.
        is_same_kind = figures.shares[1] <= 2 * figures.shares[0] or not findings
        if before is not None and after is not None and figures.shares[1] >= self.min_change and is_same_kind:
            # Rows that all sit on their prototype would make any step from it a large relative change.
            change = abs(after - before) / max(before, 0.05 if one.cosine else 0.5)
            if change >= self.min_distance_change and (p_value := confirmer.adjusted(figures.nsdd_p_value)):
                findings.append((True, p_value, figures.shares[1] * min(change, 1.0)))
        return findings


def _said_once(findings: list[Finding]) -> list[Finding]:
    """One shifted column takes rows away from every prototype. The largest neighbourhood speaks for the others."""

    def shifts(finding: Any) -> object:
        return getattr(finding.payload, "shifts", None)

    ranked: list[Any] = findings
    ranked.sort(key=lambda one: -one.payload.effect_size)
    groups = deduplicate(ranked, lambda one, first: shifts(one) and shifts(one) == shifts(first))
    return [
        first.saying(also_at=[one.payload.prototype for one in others]) if others else first
        for first, *others in groups
    ]


def _neighbourhoods(
    context: Context, places: Representation, prototypes: Bundle, reference: pd.DataFrame, current: pd.DataFrame
) -> list[Neighbourhood]:
    from dsdiff_ops.stats.neighbourhoods import assign, compare

    frames, centres = (reference, current), prototypes.arrays["centres"]
    space, points = places.space, [places.points(side, frame) for side, frame in zip(SIDES, frames, strict=True)]
    assigned = [assign(among_prototypes(prototypes, side), centres, places.cosine) for side in points]
    if places.cosine:  # the embeddings make the neighbourhoods, and the properties describe them
        points = [space.encode(frame) for frame in frames]
        pooled, nearest = np.vstack(points), np.concatenate([side.prototype for side in assigned])
        homes = [points[0][assigned[0].prototype == number] for number in range(len(centres))]
        homes = [home if len(home) else pooled[nearest == number] for number, home in enumerate(homes)]
        centres = np.array([(home if len(home) else pooled).mean(axis=0) for home in homes])
    overall, by_vectors = points[0].mean(axis=0), places.cosine and context.schema.vectors
    found = []
    for number, centre in enumerate(centres):
        comparison = compare(assigned[0], assigned[1], number)
        inside = [
            np.flatnonzero(side.prototype == number)[np.argsort(distances, kind="stable")]
            for side, distances in zip(assigned, comparison.distances, strict=True)
        ]
        members = frames[0].iloc[inside[0]], frames[1].iloc[inside[1]]
        # A new kind of row is known by its current rows.
        main = int(comparison.shares[1] > (1 if by_vectors else 2) * comparison.shares[0])
        middle = points[main][inside[main]].mean(axis=0) if len(inside[main]) else centre
        # Against the nearest rival too, or two neighbourhoods could get the same description.
        rival = min(
            np.delete(centres, number, axis=0), key=lambda other: np.sum((other - centre) ** 2), default=overall
        )
        apart = leading(space.per_column((middle - overall) ** 2 + (centre - rival) ** 2 / 2))
        if by_vectors:  # the other columns may have nothing to do with them, or have changed by themselves
            gaps = space.per_column((middle - points[main].mean(axis=0)) ** 2)
            apart = [name for name in leading(gaps) if gaps[name] >= _TELLING]
        before, after = (
            ((p[rows] - centre) ** 2).sum(axis=0) / max(len(rows), 1) for p, rows in zip(points, inside, strict=True)
        )
        growth = space.per_column((after - before) * -np.sign(comparison.nsdd or 0))
        profile = [typical(members[main][name]) for name in apart] if len(inside[main]) else []
        own = {SIDES[main]: members[main].index.to_numpy()}
        others = {
            side: frame.index.to_numpy()[one.prototype != number]
            for side, frame, one in zip(SIDES, frames, assigned, strict=True)
        }
        name, moved = group_name(context, own, others), leading(growth, 2, 0.4)
        found.append(Neighbourhood(f"P{number + 1}", comparison, members, profile, moved, places.cosine, name))
    return found


def _finding(context: Context, one: Neighbourhood, by_distance: bool, p_value: float, size: float) -> Finding:
    figures, (before, after) = one.comparison, one.members
    fields = {key: getattr(figures, key) for key in ("nspd", "nspd_interval", "nsdd", "nsdd_interval")}
    fields |= {"prototype": one.label, "profile": one.profile, "phrases": one.phrases, "effect_size": size}
    fields |= {"distance": dict(zip(SIDES, one.mean_distances, strict=True)), "modality": context.schema.modality}
    moved = one.moved if by_distance else []
    typicals = [{"reference": typical(before[name]), "current": typical(after[name])} for name in moved]
    if by_distance and (figures.nsdd or 0) < 0:
        after = after.iloc[::-1]  # the rows that strayed farthest show the change best
    return Finding(
        payload=NeighbourhoodDistance(**fields, moved=typicals) if by_distance else NeighbourhoodShare(**fields),
        columns=list(
            dict.fromkeys([*context.schema.vectors * one.cosine, *moved, *(entry.column for entry in one.profile)])
        ),
        reference=figures.shares[0],
        current=figures.shares[1],
        p_value=p_value,
        rows={"reference": before.index[:EXAMPLE_ROWS], "current": after.index[:EXAMPLE_ROWS]},
        picture=_distance_bars([one]) if by_distance else None,
    )


def _gallery(context: Context, found: list[Neighbourhood]) -> Gallery:
    exhibits = []
    for one in found:
        label = "{}, {:.0%} → {:.0%}".format(one.label, *one.comparison.shares)
        nearest = [(side, rows.index[0]) for side, rows in zip(SIDES, one.members, strict=True) if len(rows)]
        exhibits += [exhibit(context.tables[side], row, label) for side, row in nearest[:1]]
    caption = "Under each: the share of the {}, then of the {} data, that is closest to it.".format(*context.terms)
    return Gallery(title="The example nearest to each prototype", caption=caption, exhibits=exhibits)


def _share_bars(terms: Terms, found: list[Neighbourhood], *rows: int) -> Bars:
    from dsdiff_ops.stats.two_sample import share_interval

    return Bars(
        title="Share of rows near each prototype",
        caption=(
            f"A prototype is a typical {terms.reference} row, and every row belongs to the nearest one. "
            "The gap between "
            "two bars is the neighbouring sample proportion difference (NSPD). Lines are 95% intervals."
        ),
        labels=[one.label for one in found],
        series={side: [one.comparison.shares[place] for one in found] for place, side in enumerate(SIDES)},
        intervals={
            side: [share_interval(len(one.members[place]), rows[place]) for one in found]
            for place, side in enumerate(SIDES)
        },
        axis="share of rows",
        percent=True,
    )


def _distance_bars(found: list[Neighbourhood]) -> Bars:
    from dsdiff_ops.stats.two_sample import mean_interval

    return Bars(
        title="How far rows lie from their prototype",
        caption=(
            "A longer bar means less typical rows. The gap between two bars is the neighbouring sample distance "
            "difference (NSDD). Lines are 95% intervals."
        ),
        labels=[one.label for one in found],
        series={side: [one.mean_distances[place] for one in found] for place, side in enumerate(SIDES)},
        intervals={
            side: [
                mean_interval(values) if len(values := one.comparison.distances[place]) > 1 else (None, None)
                for one in found
            ]
            for place, side in enumerate(SIDES)
        },
        axis="mean cosine distance" if found[0].cosine else "mean distance, in standard deviations",
    )


def _table(terms: Terms, found: list[Neighbourhood]) -> Grid:
    def figure(value: float | None, interval: tuple[float, float] | None, style: str) -> str | None:
        if value is None:
            return None
        return f"{value:{style}}" + (f" ({interval[0]:{style}} to {interval[1]:{style}})" if interval else "")

    return Grid(
        title="The neighbourhoods",
        caption=f"Each is the {terms.reference} figure minus the {terms.current} one, with its 95% interval.",
        columns=["prototype", "its rows", "gap in share (NSPD)", "gap in distance (NSDD)"],
        rows=[
            [
                one.label,
                Profile(profile=one.profile, phrases=one.phrases),
                figure(one.comparison.nspd, one.comparison.nspd_interval, "+.1%"),
                figure(one.comparison.nsdd, one.comparison.nsdd_interval, "+.2f"),
            ]
            for one in found
        ],
    )


def _count_curve(curve: np.ndarray, chosen: int) -> Curve:
    return Curve(
        title="How many prototypes",
        caption="More prototypes fit the rows better and take longer to read. Unless set, the count is at the bend.",
        x=np.arange(1, len(curve) + 1),
        series={"reference": curve},
        x_axis="prototypes",
        y_axis="mean distance to the nearest",
        mark=chosen,
    )
