"""What a gate demands of synthetic data."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from dsdiff_ops.model import Settings

Failure = Literal["marginal", "dependence", "missing_mode", "invented_mode", "collapsed", "memorised", "utility"]
Preset = Literal["strict", "default", "lenient"]


class Tolerances(Settings):
    """How much further from the real rows than the holdout the synthetic rows may be. See docs/gate.md."""

    marginal: float = Field(0.05, ge=0)
    stray_values: float = Field(0.02, ge=0)
    dependence: float = Field(0.15, ge=0)
    separation: float = Field(0.25, ge=0)
    missing_mode: float = Field(0.65, ge=0)
    smallest_mode: float = Field(0.02, ge=0)
    invented_mode: float = Field(0.02, ge=0)
    collapsed: float = Field(0.3, ge=0)
    memorised: float = Field(0.01, ge=0)
    utility: float = Field(0.3, ge=0)
    reliance: float = Field(0.25, ge=0)


_PRESETS: dict[Preset, Tolerances] = {
    "strict": Tolerances(
        marginal=0.02,
        stray_values=0.005,
        dependence=0.05,
        separation=0.1,
        missing_mode=0.4,
        smallest_mode=0.01,
        invented_mode=0.005,
        collapsed=0.15,
        memorised=0.001,
        utility=0.1,
        reliance=0.15,
    ),
    "default": Tolerances(),
    "lenient": Tolerances(
        marginal=0.12,
        stray_values=0.05,
        dependence=0.3,
        separation=0.4,
        missing_mode=0.9,
        smallest_mode=0.05,
        invented_mode=0.05,
        collapsed=0.5,
        memorised=0.03,
        utility=0.5,
        reliance=0.4,
    ),
}


class GateRules(Settings):
    preset: Preset = "default"
    limits: dict[str, float] = {}
    warn: list[Failure] = []
    alpha: float = Field(0.03, gt=0, lt=1)
    min_rows: int = Field(200, ge=20)
    approved_asset: str | None = None

    @property
    def tolerances(self) -> Tolerances:
        return Tolerances.model_validate(_PRESETS[self.preset].model_dump() | self.limits)

    @property
    def level(self) -> float:
        """The part of alpha for one family of tests, of which a gate has about a dozen."""
        return self.alpha / 12

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        return {} if value is True else {"preset": value} if isinstance(value, str) else value

    @field_validator("limits")
    @classmethod
    def _known_limits(cls, limits: dict[str, float]) -> dict[str, float]:
        Tolerances.model_validate(limits)
        return limits
