"""Whether a metric is worse than it ordinarily gets, or past the user's limit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr

from dsdiff_ops.engines.performance.assessment import Assessment, interval
from dsdiff_ops.engines.performance.baseline import Baseline, gaps_between
from dsdiff_ops.engines.performance.batches import COMPLETE
from dsdiff_ops.engines.performance.yardstick import Metric

# Of alpha. The rest goes to the segments, and to the predictions themselves.
OF_LEVELS, OF_GAPS, OF_SEGMENTS, OF_OUTPUTS = 0.3, 0.2, 0.25, 0.25
_LOST, _LOST_OF_A_SIMPLE_MODEL = 0.8, 0.5
_GOES_ON, _DOUBTFUL = 1.0, 2.0  # deviations
_CLEAR = 2.5  # standard errors
Bound = Literal["ordinary", "min", "max", "drop"]


@dataclass(frozen=True)
class Fall:
    metric: Metric
    value: float
    usual: float
    bound: Bound = "ordinary"
    p_value: float | None = None

    @property
    def size(self) -> float:
        return self.metric.worsening(self.usual, self.value)


@dataclass
class Judge:
    baseline: Baseline
    window: Assessment

    @property
    def _start(self) -> float:
        return self.window.pair.batch.start

    def usual(self, metric: Metric) -> float:
        return self.baseline.usual(metric, self._start)

    @property
    def has_a_baseline(self) -> bool:
        return self.baseline.is_known(self._start)

    def _matters(self, fall: Fall) -> bool:
        """The user's `drop` takes the place of every test."""
        return (
            fall.metric.limit.drop is None
            and self.window.study.has_labels
            and fall.size >= fall.metric.least(fall.usual)
        )

    def _past_a_limit(self, metric: Metric, value: float, ends: tuple[float, float]) -> Fall | None:
        """`ends` is how low and how high the figure may really be."""
        limit, (low, high), usual = metric.limit, ends, self.usual(metric) if self.has_a_baseline else np.nan
        if limit.min is not None and high < limit.min:
            return Fall(metric, value, usual, "min")
        if limit.max is not None and low > limit.max:
            return Fall(metric, value, usual, "max")
        if limit.drop is not None and metric.worsening(usual, low if metric.is_loss else high) > limit.drop:
            return Fall(metric, value, usual, "drop")
        return None

    def _p_value(self, excess: float, deviation: float, share: float) -> float | None:
        study = self.window.study
        p_value = float(ndtr(-excess / max(deviation, 1e-12))) * len(study.metrics) / share
        return max(p_value, 1e-300) if p_value <= study.options.alpha else None

    def deviation(self, metric: Metric, own_error: float, labels: int) -> float:
        """Of an ordinary window of this size from the usual level."""
        baseline = self.baseline
        sampling = max(baseline.sampling_error(metric, labels), np.nan_to_num(own_error))
        of_reference = baseline.sampling_error(metric, baseline.study.labelled.sum())
        return float(np.linalg.norm([baseline.variation(metric, self._start)[0], sampling, of_reference]))

    def _beyond_the_ordinary(self, metric: Metric, value: float, own_error: float, labels: int) -> Fall | None:
        fall = Fall(metric, value, self.usual(metric))
        if not self._matters(fall) or not self.has_a_baseline:
            return None
        excess = float(metric.badness(value) - metric.badness(fall.usual))
        deviation = self.deviation(metric, own_error, labels)
        if p_value := self._p_value(excess, deviation, OF_LEVELS):
            return Fall(metric, value, fall.usual, p_value=p_value)
        # It takes less to keep a fall open than to report one.
        goes_on = self.window.is_judged and self.baseline.has_fallen(self._start) and excess > _GOES_ON * deviation
        return fall if goes_on else None

    @property
    def is_doubtful(self) -> bool:
        window = self.window
        for metric in (one for one in window.study.metrics if one.name in window.measured and self.has_a_baseline):
            value, usual = window.measured[metric.name], self.usual(metric)
            deviation = self.deviation(metric, 0, window.labels)
            if (
                metric.worsening(usual, value) >= metric.least(usual)
                and metric.badness(value) - metric.badness(usual) > _DOUBTFUL * deviation
            ):
                return True
        return False

    def _beyond_its_inputs(self, metric: Metric) -> Fall | None:
        """Where the inputs make a metric swing, a real fall can lie within the swings but far from its estimate."""
        window, name = self.window, metric.name
        fall = Fall(metric, window.measured[name], self.usual(metric))
        if name not in window.by_inputs or self.baseline.flattered or not self._matters(fall):
            return None
        if metric.worsening(window.by_inputs[name], fall.value) < metric.least(fall.usual):
            return None
        varies, usual_gap = self.baseline.variation(metric, self._start, of_gaps=True)
        luck = metric.error_of_badness(window.by_inputs[name], window.luck(name, window.labels))
        deviation = np.hypot(varies, np.nanmax([luck, metric.error_of_badness(fall.value, window.errors[name]), 0]))
        gap = gaps_between([metric], window.measured, window.by_inputs)[name] - max(usual_gap, 0)
        p_value = self._p_value(gap, deviation, OF_GAPS)
        return Fall(metric, fall.value, fall.usual, p_value=p_value) if p_value else None

    def _has_lost_its_skill(self, metric: Metric, has_a_cause: bool) -> Fall | None:
        """Worse than nearly every window, and little better than shuffled predictions, is never ordinary.

        Nor need a fall stand out from the windows, once it is known that the predictions are wrong.
        """
        window, name = self.window, metric.name
        fall = Fall(metric, window.measured[name], self.usual(metric))
        if not self._matters(fall):
            return None
        error = self.baseline.sampling_error(metric, window.labels)
        if has_a_cause:
            return fall if metric.badness(fall.value) - metric.badness(fall.usual) > _CLEAR * error else None
        if metric != window.study.primary:
            return None
        shuffled = window.pair.after.take(np.random.default_rng(0).permutation(len(window.truth)))
        skill = metric.worsening(fall.usual, shuffled.measure([name], window.truth, window.arrival.weights)[name])
        is_rare = not self.has_a_baseline or self.baseline.is_rare(metric, fall.value, self._start)
        lost = skill * (_LOST if self.has_a_baseline else _LOST_OF_A_SIMPLE_MODEL)
        if not (is_rare and fall.size >= lost >= metric.least(fall.usual)):
            return None
        error = np.nanmax([error, metric.error_of_badness(fall.value, window.errors[name])])
        return fall if metric.badness(fall.value) - metric.badness(fall.usual) > _CLEAR * error else None

    def measured_falls(self, has_a_cause: bool) -> list[Fall]:
        window, found = self.window, []
        for metric in (one for one in window.study.metrics if window.is_judged and one.name in window.measured):
            value, error = window.measured[metric.name], window.errors[metric.name]
            # A whole window's figure is a fact. Labels that are still to come may move that of a part.
            doubt = np.nan_to_num(error) * np.sqrt(1 - window.coverage) * (window.coverage < COMPLETE)
            found.append(
                self._past_a_limit(metric, value, interval(metric.name, value, doubt))
                or self._beyond_the_ordinary(metric, value, metric.error_of_badness(value, error), window.labels)
                or self._beyond_its_inputs(metric)
                or self._has_lost_its_skill(metric, has_a_cause)
            )
        return [*filter(None, found)]

    def estimate_error(self, name: str) -> float:
        """With how far off estimates have been from window to window."""
        window = self.window
        metric = next((one for one in window.study.metrics if one.name == name), None)
        varies = self.baseline.variation(metric, self._start, of_gaps=True)[0] if metric else 0.0
        varies *= window.estimated[name] if metric and metric.is_ratio else 1
        return float(np.hypot(window.luck(name, len(window.rows[0])), varies))

    def estimated_falls(self) -> list[Fall]:
        window, found = self.window, []
        for metric in (one for one in window.study.metrics if one.name in window.estimated):
            value = window.estimated[metric.name]
            error = metric.error_of_badness(value, window.luck(metric.name, len(window.rows[0])))
            found.append(
                self._past_a_limit(metric, value, (value, value))
                or self._beyond_the_ordinary(metric, value, error, len(window.rows[0]))
            )
        return [*filter(None, found)]
