"""Which steps wait for which. The command line and Airflow run one graph."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.engines.registry import upstream_of
from dsdiff_ops.model import StepStatus
from dsdiff_ops.policy import Outcome, Policy
from dsdiff_ops.products.base import Step


@dataclass(frozen=True)
class StepGraph:
    steps: Mapping[str, Step]
    policy: Policy
    describes_on_findings: bool = False

    @cached_property
    def deciders(self) -> list[str]:
        engines = {name: step for name, step in self.steps.items() if isinstance(step, Engine)}
        roles = {name: Outcome(StepStatus(status="ok"), role=engine.role) for name, engine in engines.items()}
        return list(dict.fromkeys(self.policy.deciders(roles)))

    @cached_property
    def describing(self) -> list[str]:
        """The steps that the verdict does not rest on."""
        deciding = self._with_inputs(self.deciders)
        return [name for name in self.steps if name not in deciding]

    def waits_for_findings(self, name: str) -> bool:
        return bool(self.describes_on_findings and self.deciders and name in self.describing)

    @cached_property
    def upstream(self) -> dict[str, list[str]]:
        return {
            name: upstream_of(step, self.steps) + self.deciders * self.waits_for_findings(name)
            for name, step in self.steps.items()
        }

    @property
    def in_turn(self) -> list[str]:
        """What the verdict rests on comes first."""

        def after_its_upstream(name: str) -> list[str]:
            return [*(one for before in self.upstream[name] for one in after_its_upstream(before)), name]

        ranked = sorted(self.steps, key=lambda name: name in self.describing)
        return list(dict.fromkeys(one for name in ranked for one in after_its_upstream(name)))

    def shared_products(self, apart: Collection[str]) -> list[str]:
        """Those of the describing engines, which one process can build in turn. Steps that run `apart` stay out."""
        products = [
            name for name in self.in_turn if name in self.describing and not isinstance(self.steps[name], Engine)
        ]
        before_those = self._with_inputs(name for name in products if name in apart)
        return [name for name in products if name not in before_those]

    def _with_inputs(self, names: Iterable[str]) -> set[str]:
        return {one for name in names for one in (name, *self._with_inputs(upstream_of(self.steps[name], self.steps)))}
