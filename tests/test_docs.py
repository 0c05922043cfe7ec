"""The manual's examples and links."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from demo.stack import free_port
from dsdiff_ops.config import make_monitor
from tests.helpers import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
EXAMPLES = [block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.partition(":")[0])
def test_each_yaml_example_is_a_valid_monitor(example):
    assert make_monitor({"name": "example"} | yaml.safe_load(example)).steps()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.slow
def test_the_tutorial_runs_word_for_word_and_prints_what_it_shows(tmp_path):
    page = (PROJECT / "docs" / "tutorial.md").read_text().replace("9000", str(free_port()))
    commands, shown = ("".join(re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL)) for kind in ("sh", "text"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(PROJECT), "TMPDIR": str(tmp_path)}
    script = f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{commands}"
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert [line for line in shown.splitlines() if line not in done.stdout] == []
    assert done.stdout.count("ALERT") == 1 and "acknowledged" in done.stdout.lower()
    assert {"Leipzig"} == {*pd.read_csv(next(tmp_path.glob("*/leipzig.csv")))["warehouse"]}
