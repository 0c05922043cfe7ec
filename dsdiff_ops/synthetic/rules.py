"""What a gate demands of synthetic data."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from dsdiff_ops.errors import InputError
from dsdiff_ops.model import Schema, Settings

Failure = Literal[
    "memorised",
    "identifier",
    "membership",
    "inference",
    "marginal",
    "dependence",
    "missing_mode",
    "invented_mode",
    "collapsed",
    "utility",
    "key",
    "cardinality",
    "sequence",
]
PRIVACY: tuple[Failure, ...] = ("memorised", "identifier", "membership", "inference")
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
    memorised: float = Field(0.0, ge=0)
    identifier: float = Field(0.0, ge=0)
    membership: float = Field(0.005, ge=0)
    inference: float = Field(0.02, ge=0)
    advantage: float = Field(0.15, ge=0)
    utility: float = Field(0.3, ge=0)
    reliance: float = Field(0.25, ge=0)
    key: float = Field(0.0, ge=0)
    cardinality: float = Field(0.1, ge=0)
    sequence: float = Field(0.1, ge=0)


PRESETS: dict[Preset, Tolerances] = {
    "strict": Tolerances(
        marginal=0.02,
        stray_values=0.005,
        dependence=0.05,
        separation=0.1,
        missing_mode=0.4,
        smallest_mode=0.01,
        invented_mode=0.005,
        collapsed=0.15,
        membership=0.0,
        inference=0.0,
        advantage=0.05,
        utility=0.1,
        reliance=0.15,
        cardinality=0.05,
        sequence=0.05,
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
        membership=0.03,
        inference=0.05,
        advantage=0.25,
        utility=0.5,
        reliance=0.4,
        key=0.01,
        cardinality=0.2,
        sequence=0.25,
    ),
}


class GateRules(Settings):
    preset: Preset = "default"
    limits: dict[str, float] = {}
    warn: list[Failure] = []
    sensitive: list[str] = []
    intended: list[str] = []
    alpha: float = Field(0.03, gt=0, lt=1)
    min_rows: int = Field(200, ge=20)
    approved_asset: str | None = None

    @property
    def tolerances(self) -> Tolerances:
        return Tolerances.model_validate(PRESETS[self.preset].model_dump() | self.limits)

    @property
    def level(self) -> float:
        """The part of alpha for one family of tests, of which a gate has about a dozen."""
        return self.alpha / 12

    def for_columns(self, schema: Schema) -> Self:
        """With the names as the real data spells them."""
        from dsdiff_ops.data.schema import find_column

        spelled = {}
        for key in ("sensitive", "intended"):
            spelled[key] = [
                find_column(name, [*schema.columns], f"`{key}`", "the real data") for name in getattr(self, key)
            ]
            for column in map(schema.columns.__getitem__, spelled[key]):
                if column.left_out and len(column.names) != 1:
                    raise InputError(
                        f"The `{key}` column {column.name!r} is not compared: it is {column.left_out}. Set its kind."
                    )
            spelled[key] = [name for name in spelled[key] if len(schema.columns[name].names) == 2]  # else it is a break
        return self.but(**spelled)

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        return {} if value is True else {"preset": value} if isinstance(value, str) else value

    @field_validator("sensitive", "intended", mode="before")
    @classmethod
    def _one_or_several(cls, names: Any) -> Any:
        return [names] if isinstance(names, str | int) else names

    @field_validator("limits")
    @classmethod
    def _known_limits(cls, limits: dict[str, float]) -> dict[str, float]:
        Tolerances.model_validate(limits)
        return limits
