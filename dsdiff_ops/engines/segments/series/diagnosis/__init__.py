"""Say what happened. Each step takes the signals that its cause explains, so the order is from gross to subtle."""

from dsdiff_ops.engines.segments.series.diagnosis import categories, delivery, gaps, numbers, shifts
from dsdiff_ops.engines.segments.series.diagnosis.case import Case


def find_faults(case: Case) -> None:
    for step in (
        delivery.stale,
        gaps.gaps,
        numbers.swaps,
        numbers.stuck_values,
        delivery.duplicates,
        categories.new_values,
        categories.lost_values,
        categories.swapped_values,
        delivery.row_count,
        shifts.shuffles,
        numbers.units,
        numbers.signs,
        numbers.far_values,
        numbers.rounding,
        categories.mixes_of_a_source,
        categories.source_volumes,
        shifts.relations,
        shifts.of_sources,
    ):
        step(case)
    # Of texts and media last: a property that is stuck is mostly the by-product of one that shifted.
    for late in (numbers.stuck_values, numbers.far_values, categories.mixes_of_a_source):
        late(case, of_properties=True)
