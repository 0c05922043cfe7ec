"""A picture or a look-up that cannot be made must not cost the run its verdict and its alert."""

import warnings
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Made = TypeVar("Made")


class ReportWarning(UserWarning):
    """The tests turn it into an error."""


def attempted(
    what: str, make: Callable[Arguments, Made], /, *given: Arguments.args, **named: Arguments.kwargs
) -> Made | None:
    try:
        return make(*given, **named)
    except Exception as error:  # its message may hold a cell
        warnings.warn(f"The report lacks {what}, after a {type(error).__name__}.", ReportWarning, stacklevel=2)
        return None
