"""The one line that says why a pretrained model cannot be loaded."""

from pathlib import Path

from dsdiff_ops.errors import InputError, describe


def not_loaded(name: str, setting: str, error: Exception) -> InputError:
    # The hub's client takes a folder that is not there for a badly spelled name, and explains its spelling rules.
    is_path = name.startswith(("/", ".", "~")) or name.count("/") > 1
    cause = "there is no such folder" if is_path and not Path(name).is_dir() else describe(error)[:120]
    return InputError(
        f"The model {name} cannot be loaded ({cause}). Check the name and the network, or download it elsewhere and "
        f"set `{setting}` to its folder."
    )
