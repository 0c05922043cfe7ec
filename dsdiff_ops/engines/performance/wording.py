"""How the model is doing, in one sentence; and the notes on what that rests on."""

import numpy as np

from dsdiff_ops.engines.performance.batches import COMPLETE
from dsdiff_ops.engines.performance.verdict import WindowVerdict
from dsdiff_ops.engines.performance.yardstick import Metric
from dsdiff_ops.model.performance import figure, title
from dsdiff_ops.model.wording import joined, percent

_FIRST = {
    "by_input": ", allowing for which rows got theirs first",
    "by_label": ", allowing for which labels come first",
}
_WORSE_THAN_CHANCE = 0.4
_BLIND = "an estimate cannot see a change in how labels follow from the inputs"


def spoken_of(verdict: WindowVerdict) -> Metric | None:
    figures = verdict.window.measured if verdict.window.is_judged else verdict.window.estimated
    return next((one for one in [*verdict.fallen, *verdict.study.metrics] if one.name in figures), None)


def _against(verdict: WindowVerdict, metric: Metric) -> str:
    if not np.isfinite(usual := verdict.judge.usual(metric)) or not verdict.study.has_labels:
        return ""
    return f", against {'a usual' if verdict.judge.has_a_baseline else 'a simple model’s'} {figure(usual)}"


def _state(verdict: WindowVerdict, metric: Metric, value: float) -> str:
    if verdict.falls:
        return "past your limit" if verdict.falls[0].bound in ("min", "max") else "worse"
    if verdict.segments:
        return "worse in some rows"
    usual = verdict.judge.usual(metric)
    if not np.isfinite(usual) or not verdict.judge.has_a_baseline:
        return ""
    if metric.name == "roc_auc" and max(value, usual) < _WORSE_THAN_CHANCE:
        return "worse than chance, as it was in the reference (check `positive`)"
    return "within its ordinary range" if metric.worsening(usual, value) >= metric.least(usual) else "sound"


def measured(verdict: WindowVerdict, metric: Metric) -> str:
    window, value = verdict.window, verdict.window.measured[metric.name]
    part = f" on the {window.coverage:.0%} of rows with a label{_FIRST.get(window.arrival.order, '')}" * (
        window.coverage < COMPLETE
    )
    verb, when = ("is", "") if verdict.is_current else ("was", f" in the window of {verdict.pair.batch.label}")
    state = _state(verdict, metric, value)
    amount = f"its {title(metric.name)} {verb} {figure(value)}{part}{_against(verdict, metric)}"
    return (
        f"the model {verb} {state}{when}: {amount}" if state else f"the model has no baseline yet, and{when} {amount}"
    )


def estimated(verdict: WindowVerdict, metric: Metric) -> str:
    value, ends = verdict.window.estimated[metric.name], verdict.intervals.get(metric.name)
    text = f"its {title(metric.name)} is estimated at {figure(value)}"
    text += (f" ({figure(ends[0])} to {figure(ends[1])})" if ends else "") + _against(verdict, metric)
    if verdict.window.labels:
        why = "nearly all of one class" if verdict.window.arrival.order == "one_sided" else "too few to measure it"
        text += f", as the labels of {percent(verdict.window.coverage)} of the rows are {why}"
    if verdict.distrust:
        return f"the model is in doubt: {text}, but that cannot be trusted, as {verdict.distrust}"
    return f"the model looks {_state(verdict, metric, value) or 'as expected'}: {text}, though {_BLIND}"


def health(now: WindowVerdict, earlier: WindowVerdict | None) -> str:
    """Of the current window, unless labels have just shown that an earlier one fell, or it has no figure."""
    metric, then = spoken_of(now), earlier and spoken_of(earlier)
    if earlier and then and not (now.window.is_judged and now.fell) and (earlier.fell or not metric):
        text = f"labels show that {measured(earlier, then)}"
    elif metric:
        text = measured(now, metric) if now.window.is_judged else estimated(now, metric)
    else:
        state = "have changed" if now.has_broken_predictions or now.moved or now.data.on_predictions else "are as usual"
        lacking = "too few labels have arrived" if now.study.context.schema.target else "there is no `target`"
        text = f"the model's predictions {state}, and as {lacking}, its quality is unknown"
    return f"{text[0].upper()}{text[1:]}."


def notes(now: WindowVerdict) -> list[str]:
    window, study, batch = now.window, now.study, now.pair.batch
    found = []
    if skipped := [title(one.name) for one in study.metrics if window.measured and one.name not in window.measured]:
        why = "a label is zero" if study.task.kind == "amounts" else "the current labels are all of one class"
        found.append(f"{joined(skipped)} cannot be measured, as {why}.")
    if now.baseline.flattered:
        found.append(
            "The model does far better on the reference than a simple one does on unseen rows, as it was trained on "
            "them. Until three runs have their labels, only a limit or a gross fall is reported."
        )
    if batch.table.is_sampled and len(window.rows[0]) == len(batch):
        found.append(f"The metrics are of a random {len(batch):,} of the {batch.table.rows:,} current rows.")
    elif (left := batch.table.rows - len(window.rows[0])) > 0:
        found.append(f"The metrics leave out {left:,} current rows, which have no prediction.")
    if study.context.schema.target and not study.has_labels and not study.context.watch.model.waits_for_labels:
        found.append("The reference has too few labels for a baseline. If they arrive after the rows, set `labels`.")
    return found
