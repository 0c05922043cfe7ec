"""The engines by name, and the steps that a choice of engines needs."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model.payload import ENGINE_ENTRY_POINTS
from dsdiff_ops.products.base import Step

# In the order of the report.
BUILT_IN = {
    "privacy": "dsdiff_ops.synthetic.privacy:Privacy",
    "structure": "dsdiff_ops.synthetic.structure:Structure",
    "fidelity": "dsdiff_ops.synthetic.fidelity:Fidelity",
    "novelty": "dsdiff_ops.synthetic.novelty:Novelty",
    "utility": "dsdiff_ops.synthetic.utility:Utility",
    "performance": "dsdiff_ops.engines.performance:Performance",
    "segments": "dsdiff_ops.engines.segments:Segments",
    "attributes": "dsdiff_ops.engines.attributes:Attributes",
    "influence": "dsdiff_ops.engines.influence:Influence",
    "neighbourhoods": "dsdiff_ops.engines.neighbourhoods:Neighbourhoods",
    "summary": "dsdiff_ops.engines.summary:Summary",
    "cases": "dsdiff_ops.engines.cases:Cases",
    "map": "dsdiff_ops.engines.map:Map",
    "checks": "dsdiff_ops.engines.checks:Checks",
    "columns": "dsdiff_ops.engines.columns:Columns",
}


@cache
def engine_classes() -> dict[str, type[Engine]]:
    ours = [EntryPoint(name, target, ENGINE_ENTRY_POINTS) for name, target in BUILT_IN.items()]
    theirs = [point for point in entry_points(group=ENGINE_ENTRY_POINTS) if point.name not in BUILT_IN]
    return {point.name: point.load() for point in ours + theirs}


def step_classes(engines: Iterable[str] | None = None, *, wanted: bool = True) -> dict[str, type[Step]]:
    """The given engines (by default all) and their products, each after everything that it needs."""
    chosen = set(engine_classes() if engines is None else engines)
    ordered: dict[str, type[Step]] = {}

    def add(step: type[Step]) -> None:
        for needed in step.needs + (step.wants if wanted else ()):
            add(needed)
        ordered.setdefault(step.name, step)

    for name, engine in engine_classes().items():
        if name in chosen:
            add(engine)
    return ordered


def weighed_by(step: Step, steps: Mapping[str, Step]) -> list[str]:
    """The engines whose findings a step is given."""
    if not isinstance(step, Engine) or not step.judges_a_model:
        return []
    others = {name: one for name, one in steps.items() if isinstance(one, Engine) and not one.judges_a_model}
    return [name for name, one in others.items() if one.role in ("decides", "guards")]


def upstream_of(step: Step, steps: Mapping[str, Step]) -> list[str]:
    return [one.name for one in step.needs + step.wants] + weighed_by(step, steps)
