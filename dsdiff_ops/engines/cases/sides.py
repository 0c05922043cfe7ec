"""What is new and what is gone: findings, critics and pictures from the forest that tells the sides apart."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from dsdiff_ops.engines.cases import payloads
from dsdiff_ops.engines.cases.forest.casebook import Casebook
from dsdiff_ops.engines.cases.forest.contrast import Case, Contrast
from dsdiff_ops.engines.cases.forest.contrast_measures import measured
from dsdiff_ops.engines.cases.forest.encoding import differing
from dsdiff_ops.engines.cases.forest.excess import Bar
from dsdiff_ops.engines.cases.forest.picture import picture
from dsdiff_ops.engines.cases.grids import Shown, grid
from dsdiff_ops.engines.cases.inputs import forest_for, row_limit, stacked
from dsdiff_ops.model import EXAMPLE_ROWS, SIDES, Curve, Evidence, Finding, Grid, Result, Scatter, Side
from dsdiff_ops.products.base import Context

_MOST_UNEQUAL = 4  # beyond this ratio of rows, leaves hold too few of the smaller side to vote for it
_FEW_COPIES = 0.03  # set by hand; see benchmarks.cases_engine
_MAP_ROWS = 360
_VOTE_BINS = 20
_CANNOT_TELL = "The forest cannot tell the sides apart"


class Sides:
    """Casebook labels are places in SIDES."""

    def __init__(self, context: Context, sample_rows: int, trees: int) -> None:
        self._context, self._names = context, context.schema.compared
        smaller = min(table.rows for table in context.tables.values())
        self._limit = min(row_limit(sample_rows, len(self._names)), _MOST_UNEQUAL * smaller)
        samples = context.samples(self._names, self._limit)
        self._frame, sizes = stacked(samples), list(map(len, samples))
        # Two samples of one table give pure noise to learn, and leaves of one row would learn it.
        forest = forest_for(self._frame, int(np.clip(min(sizes) // 100, 3, 15)), trees, context.seed)
        self._book = Casebook(self._frame, np.repeat([0, 1], sizes), forest, fills_gaps=True)
        self._random = np.random.default_rng(context.seed)

    def explain(self, bar: Bar, prototypes: int, critics: int) -> Result:
        contrasts = [Contrast(self._book, SIDES.index(side), bar, self._random) for side in ("current", "reference")]
        copies = pd.DataFrame(self._book.train.cells).assign(side=self._book.labels).duplicated().mean()
        related = self._context.schema.group is not None or copies > _FEW_COPIES
        cases = {contrast: found for contrast in contrasts if (found := contrast.cases(prototypes, related))}
        votes, auc = contrasts[0].votes, roc_auc_score(contrasts[0].own, contrasts[0].votes)
        counts = [len(cases.get(contrast, ())) for contrast in contrasts]
        metrics = {"oob_auc": auc, "new_prototypes": counts[0], "gone_prototypes": counts[1]}
        notes = self._context.sampling_notes(self._limit)
        if not cases:
            diffuse = any(contrast.excess.any() for contrast in contrasts) or bar.ranks_apart(auc, contrasts[0].own)
            title = "The sides differ, but no kind of row stands out" if diffuse else _CANNOT_TELL
            notes.append(f"{title} (out-of-bag AUC {auc:.2f}), so no cases are shown.")
            return Result(metrics=metrics, evidence=[self._vote_curve(title, votes, auc)], notes=notes)

        named = {
            f"{'new' if contrast is contrasts[0] else 'gone'} {number}": case
            for contrast, found in cases.items()
            for number, case in enumerate(found, 1)
        }
        odd = np.concatenate([contrast.critics(found, critics) for contrast, found in cases.items()])
        evidence: list[Evidence] = [
            self._critics(odd),
            self._map(named, odd),
            self._vote_curve("How well the forest tells the sides apart", votes, auc),
        ]
        return Result(
            findings=[self._finding(label, case) for label, case in named.items()],
            metrics=metrics | measured(self._book, self._frame, cases, odd, self._random),
            evidence=evidence,
            notes=notes,
        )

    def _side(self, row: int) -> Side:
        return SIDES[self._book.labels[row]]

    def _shown(self, role: str, row: int, against: int | None = None) -> Shown:
        cells = self._book.train.cells
        differs = differing(cells[row], cells[row if against is None else against])
        marked = [name for name, mark in zip(self._names, differs, strict=True) if mark]
        return Shown(role, self._side(row), int(self._frame.index[row]), marked)

    def _finding(self, label: str, case: Case) -> Finding:
        kind, columns = case.kind, [self._names[column] for column in case.kind.columns]
        rows = prototype, opposite, alike = (
            self._shown("typical", kind.prototype),
            self._shown("opposite", case.counterfactuals[0], kind.prototype),
            self._shown("alike", case.semifactual, kind.prototype),
        )
        caption = (
            "Marked cells differ from the first row, which is typical of its kind (a prototype). The second is the "
            f"nearest ordinary {self._context.terms.of(opposite.side)} row (its counter-factual). The third shows how "
            "much can differ in a row "
            "of the same kind (its semi-factual)."
        )
        own, other = (self._context.tables[row.side].shown(columns, [row.position])[0] for row in rows[:2])
        shares = [kind.group[self._book.labels == place].mean() for place in range(len(SIDES))]
        return Finding(
            columns=columns,
            reference=shares[0],
            current=shares[1],
            rows={
                prototype.side: self._frame.index[case.members[:EXAMPLE_ROWS]],
                opposite.side: self._frame.index[case.counterfactuals[:EXAMPLE_ROWS]],
            },
            payload=payloads.Case(
                side=prototype.side,
                label=label,
                prototype=dict(zip(columns, own, strict=True)),
                counterfactual=dict(zip(columns, other, strict=True)),
                ordinary_if=[self._names[column] for column in case.changes],
                semifactual_row=alike.position,
                counterfactual_differs_in=opposite.marked,
                semifactual_differs_in=alike.marked,
            ),
            examples=grid(self._context, f"A typical row and its two contrasts ({label})", caption, rows, columns),
        )

    def _critics(self, critics: np.ndarray) -> Grid:
        caption = "These rows belong to the change too, but the typical rows speak least for them (the critics)."
        rows = [self._shown(f"odd {number}", row) for number, row in enumerate(critics, 1)]
        telling = [self._names[column] for column in np.argsort(-self._book.importances, kind="stable")]
        return grid(self._context, "Odd rows", caption, rows, telling)

    def _map(self, cases: dict[str, Case], critics: np.ndarray) -> Scatter:
        first, case = next(iter(cases.items()))
        rows = {label: case.kind.prototype for label, case in cases.items()}
        rows |= {"opposite": case.counterfactuals[0], "alike": case.semifactual}
        rows |= {"odd 1": critics[0]} if len(critics) else {}
        marks = {label: self._book.train[np.array([row])] for label, row in rows.items()}
        caption = (
            "Each dot is a row, and rows that the forest treats alike lie close together. Marked are the typical rows "
            f"of what is new or gone, the two contrasts of “{first}”, and the oddest row. Drawn by multidimensional "
            "scaling; the axes have no units."
        )
        drawn = picture(self._book, self._book.space("gap"), marks, SIDES, _MAP_ROWS, self._random)
        return drawn.but(caption=caption)

    def _vote_curve(self, title: str, votes: np.ndarray, auc: float) -> Curve:
        edges = np.linspace(0, 1, _VOTE_BINS + 1)
        own = {side: votes[self._book.labels == place].clip(0, 1) for place, side in enumerate(SIDES)}
        return Curve(
            title=title,
            caption=(
                "A forest of decision trees guessed each row's side, using only trees that had not seen the row. Where "
                f"the two lines part, the sides differ. It ranks a current row above a reference row {auc:.0%} of the "
                "time (the out-of-bag AUC), and a coin would manage 50%."
                + (" It does worse than a coin where both sides hold the very same rows." if auc < 0.4 else "")
            ),
            x=((edges[1:] + edges[:-1]) / 2).round(3),
            series={side: np.histogram(values, edges)[0] / len(values) for side, values in own.items()},
            x_axis="the forest's belief that a row is current",
            y_axis="share of rows",
            percent=True,
        )
