"""Prints each lower bound of pyproject.toml as a pin, for `make test-lowest`."""

import re
import tomllib
from pathlib import Path

# Airflow is installed with its constraints file. Without that, 3.2 takes a FastAPI under which none of its tasks runs.
_BESIDE_AIRFLOW = {"fastapi<0.136"}


def requirements():
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
    extras = [one for extra, listed in project["optional-dependencies"].items() if extra != "dev" for one in listed]
    return [one for one in project["dependencies"] + extras if not one.startswith(project["name"])]


def pin(requirement):
    """Exact, so that bounds which cannot be installed together are an error. A resolver would raise them in silence."""
    bound = re.match(r"([\w.-]+)(?:\[.*?\])?>=([\w.]+)[^;]*(;.*)?", requirement)
    assert bound, f"{requirement} has no lower bound"
    return f"{bound[1]}=={bound[2]}{bound[3] or ''}"


if __name__ == "__main__":
    print("\n".join(sorted({pin(one) for one in requirements()} | _BESIDE_AIRFLOW)))
