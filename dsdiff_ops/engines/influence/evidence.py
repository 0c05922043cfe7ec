"""The engine's pictures and tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dsdiff_ops.engines.influence.attribution import Attribution, Removal
from dsdiff_ops.engines.influence.scores import rank_stability
from dsdiff_ops.model import SIDES, Bars, Condition, Curve, Evidence, Grid, Points, Scatter, Value
from dsdiff_ops.products.importances.product import FittedImportances
from dsdiff_ops.products.projection import Projection, places_on_map, rounded

if TYPE_CHECKING:
    import pandas as pd

_MOST_PROFILED = 5
_MOST_CLASSES = 6
_MOST_TABLE_COLUMNS = 28
_NEGLIGIBLE = 0.0005
_BLAMED = "influential rows"


def method_note(importances: FittedImportances) -> str:
    recipe, count = importances.recipe, len(importances.thresholds)
    basis = f"{recipe.bootstraps} bootstraps a side and {count} threshold{'s' * (count != 1)}"
    if recipe.model == "cart":
        explainer = "the shap library" if recipe.explainer == "shap" else "SHAP on their leaves"
        return f"Importances come from small decision trees (CART), by way of {explainer}, with {basis}."
    trees = sum(int(fit.trees.sum()) for fit in importances.fits.values())
    return f"Importances come from all {trees:,} nearly best small trees, or Rashomon sets (TreeFARMS), with {basis}."


def importance_bars(attribution: Attribution, removal: Removal | None) -> list[Evidence]:
    """Figure 6, per column and per threshold."""
    importances = attribution.importances
    series: dict[str, np.ndarray] = {side: importances.fits[side].overall for side in SIDES}
    if removal is not None:
        series[f"{attribution.side} without the {len(removal.chosen):,} rows"] = removal.after

    def bars(title: str, caption: str, labels: Sequence[str | Value], lengths: dict[str, np.ndarray]) -> Bars:
        order = np.argsort(-np.abs(lengths["current"] - lengths["reference"]).round(9), kind="stable")
        longest = np.abs([*lengths.values()]).max(axis=0)
        order = order[longest[order] >= max(_NEGLIGIBLE, longest.max(initial=0) / 100)]
        return Bars(
            title=title,
            caption=caption + " Those that hardly matter are left out." * (len(order) < len(labels)),
            labels=[labels[place] for place in order],
            series={name: values[order].round(4) for name, values in lengths.items()},
            axis="importance",
        )

    both = [
        bars(
            "How much each column matters",
            "A longer bar means that the column does more to predict a row's own label. "
            + "The third bar is refitted without the influential rows. " * (removal is not None)
            + method_note(importances),
            importances.columns,
            {name: importances.per_column(values) for name, values in series.items()},
        ),
        bars(
            "How much each threshold matters",
            "The same, for each yes-or-no test open to the trees: the global intrinsic feature importances (GiFIM).",
            [_label(test) for test in importances.thresholds],
            series,
        ),
    ]
    return [one for one in both if one.labels]


def _label(test: Condition) -> Value:
    return Value.of(test.column, test.value, "figure" if test.op == "<=" else "value", str(test))


def profile(attribution: Attribution, removal: Removal, first: list[str]) -> list[Evidence]:
    """Table 1."""
    importances, context = attribution.importances, attribution.context
    target = str(attribution.trimmed.labels.name)
    by_gap = np.argsort(-importances.per_column(attribution.gap**2), kind="stable")
    names = [name for name in dict.fromkeys(first + [importances.columns[at] for at in by_gap]) if name != target]
    names = [*names[:_MOST_PROFILED], target]
    groups = [context.tables[side].take(names, importances.sides[side].rows) for side in SIDES]
    groups.append(groups[SIDES.index(attribution.side)].iloc[removal.chosen])
    rows: list[list[Any]] = [["rows", *map(len, groups)]]
    for name in names:
        columns = [group[name] for group in groups]
        if context.schema.is_number(name):
            rows.append([name, *Value.each(name, map(_mean_and_error, columns), "figure")])
        else:
            counts = columns[-1].value_counts(sort=False).sort_values(ascending=False, kind="stable")
            for level in counts.index[: _MOST_CLASSES if name == target else 1]:
                rows.append(
                    [
                        Value.of(name, level, label=f"{name} is {level}"),
                        *(_count_and_share(cells.isin([level])) for cells in columns),
                    ]
                )
        if columns[-1].isna().any():
            rows.append([f"{name} is missing", *(_count_and_share(cells.isna()) for cells in columns)])
    caption = "Numbers are means with their standard errors; categories are counts of labelled rows."
    return [
        Grid(
            title="The influential rows beside both sides",
            caption=caption,
            columns=["", *context.terms, _BLAMED],
            rows=rows,
        )
    ]


def _mean_and_error(cells: pd.Series) -> str | None:
    finite = cells[np.isfinite(cells)]
    if len(finite) < 2:
        return None if finite.empty else f"{finite.iloc[0]:.6g}"
    mean, error = finite.mean(), finite.sem()
    if not error:
        return f"{mean:.6g}"
    digits = int(np.clip(1 - np.floor(np.log10(error)), 0, 8))
    return f"{mean:,.{digits}f} ± {error:,.{digits}f}"


def _count_and_share(matching: pd.Series) -> str:
    return f"{matching.sum():,} ({matching.mean():.0%})"


def on_the_map(attribution: Attribution, removal: Removal) -> list[Evidence]:
    """Figure 7, if there is a map."""
    if (projection := attribution.context.built(Projection)) is None:
        return []
    places: dict[str, np.ndarray] = {side: rounded(projection.arrays[side]) for side in SIDES}
    blamed = attribution.trimmed.rows[removal.chosen]
    places[_BLAMED] = rounded(places_on_map(attribution.context, projection, attribution.side, blamed))
    return [
        Scatter(
            title="The influential rows on the map",
            caption="Similar rows lie close together. A row outside the map's sample is drawn at its nearest there.",
            groups={name: Points(x=points[:, 0], y=points[:, 1]) for name, points in places.items()},
        )
    ]


def alignment_curve(
    attribution: Attribution, order: np.ndarray, removal: Removal, at_random: Removal, shares: list[float]
) -> Curve:
    """Figure 41. Each point is a refit, so without `shares` there is only the one that the finding rests on."""
    measured = {0: (0.0, 0.0), len(removal.chosen): (removal.alignment, at_random.alignment)}
    order = np.concatenate([removal.chosen, order[~np.isin(order, removal.chosen)]])
    for count in {min(round(share * len(attribution.scores)), len(order)) for share in shares} - set(measured):
        measured[count] = attribution.without(order[:count]).alignment, attribution.at_random(count).alignment
    counts = sorted(measured)
    return Curve(
        title="How much of the gap closes as rows are removed",
        caption="The share of the gap in importances that closes (the alignment), with trees refitted at each point."
        + " Set influence.curve for more points." * (not shares),
        x=counts,
        series={name: [measured[count][at] for count in counts] for at, name in enumerate((_BLAMED, "random rows"))},
        x_axis=f"{attribution.side} rows removed",
        y_axis="gap closed",
        percent=True,
        mark=len(removal.chosen),
    )


def stability(attribution: Attribution, removal: Removal) -> tuple[Grid, dict[str, float | None]]:
    """Appendix C.2: rank the rows again against each bootstrap of the other side."""
    fits = attribution.importances.fits
    gaps = fits[attribution.side].overall - fits[attribution.other].per_bootstrap
    results = [rank_stability(attribution.scores, attribution.scores_for(gap), removal.chosen) for gap in gaps]
    taus = [tau for _, tau in results if tau is not None]
    grid = Grid(
        title="How stable the ranking is",
        caption=(
            f"The rows are ranked again by the gap to each bootstrap of the {attribution.other} data alone. "
            "Kendall's tau is 1 if the influential rows keep their order; it is blank where they all tie."
        ),
        columns=["bootstrap", *map(str, range(1, len(results) + 1))],
        rows=[
            ["rows ranked as high", *(f"{kept:.0%}" for kept, _ in results)],
            ["Kendall's tau", *(None if tau is None else round(tau, 2) for _, tau in results)],
        ],
    )
    overlap = float(np.mean([kept for kept, _ in results]))
    return grid, {"stability_overlap": overlap, "stability_tau": float(np.mean(taus)) if taus else None}


def row_table(attribution: Attribution, removal: Removal) -> Grid:
    schema, positions = attribution.context.schema, attribution.trimmed.rows[removal.chosen]
    wanted = dict.fromkeys([schema.id, schema.target, *attribution.importances.columns, *schema.features])
    names = [name for name in wanted if name is not None][:_MOST_TABLE_COLUMNS]
    cells = attribution.context.tables[attribution.side].shown(names, positions.tolist())
    scores = attribution.scores[removal.chosen].round(4)
    return Grid(
        title="The influential rows",
        caption=f"Rows of the {attribution.side} data by input position, from 0, best first. The top score is 1.",
        columns=["row", "score", *names],
        rows=[[at, score, *row] for at, score, row in zip(positions, scores, cells, strict=True)],
        sources=[(attribution.side, at) for at in positions],
    )
