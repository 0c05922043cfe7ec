"""`dsdiff rewrite`."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from dsdiff_ops.commands import RAN
from dsdiff_ops.commands.options import as_yaml


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "rewrite", help="rewrite the current texts to read like the reference, and measure again", allow_abbrev=False
    )
    parser.set_defaults(run=_rewrite)
    parser.add_argument("reference", nargs="?", help="a file, folder, glob or URI; optional with --config")
    parser.add_argument("current", nargs="?", help="the same, for the texts to rewrite; it is only read")
    parser.add_argument("--out", required=True, metavar="FILE", help="the new file: .jsonl, .parquet or .csv")
    parser.add_argument("--column", help="the column that holds the texts")
    parser.add_argument("--model", help="a Hugging Face model or its folder; with --url, the endpoint's model")
    parser.add_argument("--url", help="an OpenAI-compatible endpoint; its key is read from DSDIFF_JUDGE_KEY")
    parser.add_argument("--instruction", metavar="TEXT", help="use this in place of the one made from the findings")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--config", metavar="FILE", help="a monitor file; other options override it")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("--set", metavar="STEP.KEY=VALUE", help="a setting, such as judge.budget=500", **repeated)
    parser.add_argument("--read", metavar="OPTION=VALUE", help="a read option, such as encoding=cp1252", **repeated)
    parser.add_argument("--json", action="store_true", help="print the outcome as JSON, alone on stdout")


def _rewrite(options: argparse.Namespace) -> int:
    from dsdiff_ops.rewriting import rewrite

    settings: dict[str, dict[str, Any]] = {}
    for path, _, value in (one.partition("=") for one in options.set):
        step, _, key = path.partition(".")
        settings.setdefault(step, {})[key] = as_yaml("--set", path, value)
    passed = {key: getattr(options, key) for key in ("column", "model", "url", "instruction", "seed", "config")}
    read = dict(one.partition("=")[::2] for one in options.read)
    with redirect_stdout(sys.stderr):  # some libraries print
        done = rewrite(options.reference, options.current, options.out, settings=settings, read=read, **passed)
    print(json.dumps(done.to_dict(), indent=2) if options.json else f"\n{done.summary}")
    return RAN
