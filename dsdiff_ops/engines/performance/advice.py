"""What to do about the model, with the evidence for it."""

import numpy as np

from dsdiff_ops.engines.performance.assessment import Assessment
from dsdiff_ops.engines.performance.remedies import Remedies
from dsdiff_ops.engines.performance.yardstick import Metric
from dsdiff_ops.model import Advice
from dsdiff_ops.model.performance import Cause, figure, title
from dsdiff_ops.model.wording import names

_OF_THE_ORDER = ("roc_auc", "average_precision")  # which no calibration changes
_OF_THE_LABELS = 0.5  # of a fall in those, beyond which the order itself went wrong


def for_broken_inputs(columns: list[str], cost: float | None, metric: Metric | None) -> Advice:
    costs = f", and that costs about {figure(cost)} in {title(metric.name)}" if cost and cost > 0 and metric else ""
    verb = "is" if len(columns) == 1 else "are"
    text = f"Fix the data: the model uses {names(columns, most=3)}, which {verb} broken{costs}."
    return Advice(action="fix_data", text=f"{text} Do not retrain on these rows.", evidence={"cost": cost})


def for_broken_predictions() -> Advice:
    return Advice(
        action="fix_data",
        text="Fix the data: the predictions are not what this model gives for such inputs. Check the job that makes "
        "and joins them, or accept them if the model is new.",
    )


def for_missing_predictions() -> Advice:
    return Advice(
        action="fix_data", text="Fix the data: predictions are missing or unreadable. Check the job that makes them."
    )


def without_labels(cause: Cause | None) -> Advice:
    if cause == "unfamiliar":
        text = (
            "Nothing to change yet: label some of the new kinds of row, as only that shows how the model does on them."
        )
    else:
        text = (
            "Nothing to change yet: more of the rows are of kinds that were always hard. Their labels will show more."
        )
    return Advice(action="nothing", text=text)


def _order_suffered(window: Assessment, fallen: list[Metric], cause: Cause | None) -> bool:
    if cause is None:
        return any(one.name == "roc_auc" for one in fallen)
    before = window.reference.measured
    for metric in (one for one in fallen if one.name == "roc_auc" and one.name in window.by_inputs):
        now = window.measured[metric.name]
        if metric.worsening(window.by_inputs[metric.name], now) > _OF_THE_LABELS * metric.worsening(
            before[metric.name], now
        ):
            return True
    return False


def after_trying(window: Assessment, fallen: list[Metric], cause: Cause | None, is_located: bool) -> Advice:
    remedies = Remedies(window, is_mix=cause == "mix")
    if window.study.task.classes and np.count_nonzero(window.truth.sum(axis=0)) < 2:
        text = "Fix the data: every label is of one class. Check how they are joined or filtered."
        return Advice(action="fix_data", text=text)
    if not remedies.can_be_tried:
        return Advice(action="nothing", text="Nothing to change yet: there are too few labels to test a remedy.")
    if (
        remedies.recalibrating_will_do
        and remedies.recalibrated is not None
        and not _order_suffered(window, fallen, cause)
    ):
        metric = next((one for one in fallen if one.name not in _OF_THE_ORDER), window.study.metric("brier"))
        before, after = (remedies.figure(metric, one) for one in (remedies.deployed, remedies.recalibrated))
        if metric.worsening(after, before) > 0:
            change = f"the {title(metric.name)} from {figure(before)} to {figure(after)}"
            text = f"on held-out recent rows, that alone takes {change}"
            return Advice(
                action="recalibrate", text=f"Recalibrate: {text}.", evidence={"now": before, "recalibrated": after}
            )
    if not window.pair.sample.columns:
        return Advice(
            action="nothing", text="Recalibrating would not help, and without features a retraining cannot be tested."
        )
    loss = window.study.metric("mae" if window.study.task.kind == "amounts" else "log_loss")
    tried = {one: [remedies.figure(one, scores) for scores in remedies.simple] for one in [*fallen, loss]}
    helps = remedies.retraining_helps
    metric = next((one for one, pair in tried.items() if not helps or one.worsening(*pair) < 0), loss)
    without, with_them = tried[metric]
    evidence = {"without_recent": without, "with_recent": with_them}
    test = (
        f"on held-out recent rows, a simple model's {title(metric.name)} is {figure(with_them)} when fitted with "
        f"recent rows, and {figure(without)} without"
    )
    if cause == "labels" and not is_located and remedies.labels_follow_nothing:
        text = "Fix the data: these labels follow neither the predictions nor any input. Check how they are joined."
        return Advice(action="fix_data", text=text, evidence=evidence)
    if helps:
        return Advice(action="retrain", text=f"Retrain: {test}.", evidence=evidence)
    return Advice(action="nothing", text=f"Nothing to do: retraining shows no clear gain; {test}.", evidence=evidence)
