"""What a cold image audit costs beside its encoder: `python -m benchmarks.media_cost [--random-weights]`.

It runs on CUDA where there is a card. `--random-weights` needs no network and no data: the same architecture and
sizes, on made-up pictures.
"""

import io
import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.common import DSDIFF, cold_home, data_file, measure, print_table
from dsdiff_ops.products.media.embeddings import DEFAULT_MODELS
from dsdiff_ops.products.media.pretrained import load_encoder

_BATCH = 32


def _photographs() -> tuple[list[bytes], np.ndarray]:
    import pandas as pd

    frame = pd.read_parquet(data_file("office_caltech/office_caltech.parquet"))
    return frame["image"].tolist(), frame["label"].isin(np.unique(frame["label"])[:5]).to_numpy()


def _made_up(folder: Path) -> tuple[list[bytes], np.ndarray]:
    from transformers import Dinov2Config, Dinov2Model

    Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)).save_pretrained(folder)
    contents = []
    for coarse in np.random.default_rng(0).integers(256, size=(2_533, 6, 6, 3), dtype=np.uint8):
        Image.fromarray(coarse).resize((96, 96), Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG")
        contents.append(file.getvalue())
    return contents, np.arange(len(contents)) % 2 == 0


@torch.no_grad()
def _forward_passes(model: str, contents: list[bytes]) -> tuple[float, float]:
    """Wall and CPU seconds inside the model alone: no loading, decoding or resizing."""
    encoder, seconds = load_encoder("image", model, None, 0), np.zeros(2)
    for start in [0, *range(0, len(contents), _BATCH)]:  # the first batch twice, to warm up
        seconds *= start > 0
        pixels = encoder.pixels([np.asarray(Image.open(io.BytesIO(one))) for one in contents[start : start + _BATCH]])
        seconds -= time.perf_counter(), time.process_time()
        encoder.model(pixel_values=pixels).last_hidden_state.sum().item()  # waits for a GPU
        seconds += time.perf_counter(), time.process_time()
    return seconds[0], seconds[1]


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    with cold_home() as home:
        made_up = "--random-weights" in sys.argv
        contents, is_reference = _made_up(home / "model") if made_up else _photographs()
        model = str(home / "model") if made_up else DEFAULT_MODELS["image"]
        for number, content in enumerate(contents):
            (folder := home / ("reference" if is_reference[number] else "current")).mkdir(exist_ok=True)
            (folder / f"{number}.jpg").write_bytes(content)
        (home / "next").mkdir()
        for number, content in enumerate(contents[:: len(contents) // 200][:200]):
            Image.open(io.BytesIO(content)).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(
                home / "next" / f"{number}.jpg"
            )
        wall, cpu = _forward_passes(model, contents)
        rows = [[f"bare forward passes, {len(contents):,} images", f"{wall:.1f}", f"{cpu:.1f}", "", "", ""]]
        for name, current in (("a cold audit", "current"), ("a second audit, of 200 new images", "next")):
            before, encoded = _children_seconds(), _encoded(home)
            options = ["--json", "--no-mlflow", "--set", f"embeddings.model={model}"]
            cost = measure(*DSDIFF, "audit", home / "reference", home / current, *options)
            spent, engines = _children_seconds() - before, json.loads(cost.output)["engines"]
            ratios = f"{cost.seconds / wall:.2f}, {spent / cpu:.2f}"
            rows.append(
                [
                    name,
                    f"{cost.seconds:.1f}",
                    f"{spent:.1f}",
                    ratios,
                    f"{cost.megabytes:,.0f}",
                    _encoded(home) - encoded,
                ]
            )
            steps = max(home.glob("runs/*/*/steps"))
            seconds = {path.stem: json.loads(path.read_text())["state"]["seconds"] for path in steps.glob("*.json")}
            print(f"{name}: {', '.join(f'{step} {took} s' for step, took in seconds.items() if took >= 0.5)}")
            print("Engines:", {engine: state["status"] for engine, state in engines.items()})
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else f"CPU, {torch.get_num_threads()} threads"
    print_table([device, "seconds", "CPU seconds", "times the bare passes", "peak MB", "images encoded"], rows)


def _encoded(home: Path) -> int:
    shards = home.glob("products/content_vectors/*/manifest.json")
    return sum(len(json.loads(path.read_text())["values"]["digests"]) for path in shards)


if __name__ == "__main__":
    main()
