"""Where alerts go."""

from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from dsdiff_ops.model.base import Settings
from dsdiff_ops.model.payload import Severity

RunOutcome = Literal["drift", "no_drift", "pass", "fail", "inconclusive", "failed", "late"]


class Channel(Settings):
    """Where alerts go: an Apprise URL, from one of three places."""

    connection: str | None = None
    env: str | None = None
    url: SecretStr | None = None
    when: list[RunOutcome] = ["drift", "fail", "inconclusive", "failed", "late"]
    severity: Severity = "low"  # the least that it hears of
    only_model: bool = False  # whether it hears only of findings that touch the model
    resolved: bool = True  # whether it hears that an incident has ended
    remind_after_days: float | None = Field(None, gt=0, le=3650)

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if [self.connection, self.env, self.url].count(None) != 2:
            raise ValueError("give exactly one of `connection`, `env` and `url`.")
        return self
