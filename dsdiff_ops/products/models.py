"""Which weights a pretrained model's name stands for, so that no cache mixes the work of two."""

import hashlib
from pathlib import Path
from typing import Self

from dsdiff_ops.errors import InputError, describe
from dsdiff_ops.model import Schema
from dsdiff_ops.products.base import Product, Step
from dsdiff_ops.store.folder import digest_of


class UsesModel(Product):
    """A run settles `revision` once, in its plan: a pod and a worker may see different files, and share a cache."""

    model: str | None = None
    revision: str | None = None  # on the hub a branch, tag or commit; of a folder, the digest of its files
    stamp: str = ""  # another stamp means other weights, where only the user can know, as behind an endpoint

    def loaded_model(self, schema: Schema) -> str | None:
        """The name or folder that it loads for such data, if any."""
        return self.model

    def with_files_read(self, folder: Path) -> Self:
        """A folder beside the monitor file becomes an absolute path, and a name on the hub stays as it is."""
        if not self.model or not (path := folder / Path(self.model).expanduser()).is_dir():
            return self
        return self.but(model=str(path.resolve()), revision=_digest_of_files(path))


def with_revision_settled(step: Step, schema: Schema) -> Step:
    """The hub is asked only about a model that this data needs."""
    if not isinstance(step, UsesModel) or schema.modality not in step.modalities or step.idle(schema):
        return step
    if (name := step.loaded_model(schema)) is None or Path(name).is_absolute():
        return step
    settled = _digest_of_files(Path(name)) if Path(name).is_dir() else _commit(name, step.revision)
    return step.but(revision=settled or step.revision)


def revision_to_load(name: str, revision: str | None) -> str:
    """For `from_pretrained`, of the very weights that the caches are keyed by."""
    if revision and Path(name).is_dir():
        if _digest_of_files(Path(name)) != revision:
            raise InputError(f"The files in {name} are not those that this run began with. Start the whole run again.")
        return "main"
    # Only for "main" does transformers find the safetensors that the hub has converted from a model's pickles.
    return revision if revision and revision != _commit(name, None) else "main"


def not_loaded(name: str, setting: str, error: Exception) -> InputError:
    # The hub's client takes a folder that is not there for a badly spelled name, and explains its spelling rules.
    is_path = name.startswith(("/", ".", "~")) or name.count("/") > 1
    cause = "there is no such folder" if is_path and not Path(name).is_dir() else describe(error)[:120]
    return InputError(
        f"The model {name} cannot be loaded ({cause}). Check the name and the network, or download it elsewhere and "
        f"set `{setting}` to its folder."
    )


def _digest_of_files(folder: Path) -> str:
    """By content: tuned weights have the size of the old ones, and a copy may keep or change their dates."""
    digests = {}
    for path in folder.iterdir():
        if path.is_file() and not path.name.startswith("."):
            with path.open("rb") as file:
                digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest_of(digests)


def _commit(name: str, revision: str | None) -> str | None:
    """Without a network, the one that was downloaded last."""
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except Exception:  # the step that loads the model says what is wrong, and the rest of the audit goes on
        return None
