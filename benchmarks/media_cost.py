"""What a cold image audit costs beside its encoder: `python -m benchmarks.media_cost [--photographs COUNT]`.

It runs on CUDA where there is a card. `--photographs 20000` needs no network and no data: it makes up so many JPEG
files of 640 x 480, and gives the same architecture random weights.
"""

import argparse
import io
import json
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.common import DSDIFF, cold_home, data_table, measure, print_table
from dsdiff_ops.products.media.embeddings import DEFAULT_MODELS
from dsdiff_ops.products.media.pretrained import load_encoder
from dsdiff_ops.runner import Run
from dsdiff_ops.stats.networks.devices import batch_for, has_bfloat16
from dsdiff_ops.stats.threads import ahead, in_threads

_NEW = 200


def _office() -> tuple[list[bytes], np.ndarray]:
    frame = data_table("office_caltech/office_caltech.parquet")
    return frame["image"].tolist(), frame["label"].isin(np.unique(frame["label"])[:5]).to_numpy()


def _made_up(folder: Path, count: int) -> tuple[list[bytes], np.ndarray]:
    from transformers import Dinov2Config, Dinov2Model

    def photograph(seed: int) -> bytes:
        coarse = np.random.default_rng(seed).integers(256, size=(48, 64, 3), dtype=np.uint8)
        Image.fromarray(coarse).resize((640, 480), Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG")
        return file.getvalue()

    Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)).save_pretrained(folder)
    return in_threads(photograph, range(count)), np.arange(count) % 2 == 0


def _decoded(content: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(content)))


@torch.no_grad()
def _baselines(model: str, contents: list[bytes]) -> dict[str, float]:
    """Seconds to decode on all cores, and inside the model alone: no loading, decoding or resizing."""
    encoder, started = load_encoder("image", model, None, 0), time.perf_counter()
    in_threads(lambda content: _decoded(content).shape, contents)
    seconds, device = {"decoding": time.perf_counter() - started}, encoder.device
    squares, size = [*ahead(lambda content: encoder.prepared(_decoded(content)), contents)], batch_for(device)
    for precision in ["float32", *["bfloat16"] * has_bfloat16(device)]:
        times = []
        for start in [0, *range(0, len(squares), size)]:  # the first batch twice, to warm up
            pixels, started = encoder.pixels(squares[start : start + size]), time.perf_counter()
            with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
                encoder.model(pixel_values=pixels).last_hidden_state.sum().item()  # waits for a GPU
            times.append(time.perf_counter() - started)
        seconds[precision] = sum(times[1:])
    return seconds


def _encoded(home: Path) -> int:
    shards = home.glob("products/content_vectors/*/manifest.json")
    return sum(len(json.loads(path.read_text())["values"]["digests"]) for path in shards)


def main(photographs: int | None) -> None:
    with cold_home() as home:
        contents, is_reference = _made_up(home / "model", photographs) if photographs else _office()
        model = str(home / "model") if photographs else DEFAULT_MODELS["image"]
        for name in ("reference", "current", "next"):
            (home / name).mkdir()
        for number, content in enumerate(contents):
            (home / ("reference" if is_reference[number] else "current") / f"{number}.jpg").write_bytes(content)
        for number, content in enumerate(contents[:: max(len(contents) // _NEW, 1)][:_NEW]):
            Image.fromarray(_decoded(content)[:, ::-1]).save(home / "next" / f"{number}.jpg")
        bare = _baselines(model, contents)
        decoding = bare.pop("decoding")
        rows = [[f"decoding {len(contents):,} images on all cores", f"{decoding:.1f}", "", "", ""]]
        rows += [[f"bare passes in {name}", f"{seconds:.1f}", "", "", ""] for name, seconds in bare.items()]
        for name, current in (("a cold audit", "current"), (f"a second audit, of {_NEW} new images", "next")):
            encoded, options = _encoded(home), ["--no-mlflow", "--set", f"embeddings.model={model}"]
            cost = measure(*DSDIFF, "audit", home / "reference", home / current, *options)
            ratios = ", ".join(f"{cost.seconds / (decoding + seconds):.2f}" for seconds in bare.values())
            rows.append([name, f"{cost.seconds:.1f}", ratios, f"{cost.megabytes:,.0f}", _encoded(home) - encoded])
            plan = (run := Run(str(max(home.glob("runs/*/*"))))).plan()
            states = {step: record.state for step in plan.steps() if (record := run.step(step, plan))}
            assert all(state.status != "failed" for state in states.values()), states
            print(f"{name}:", {step: state.seconds for step, state in states.items() if state.seconds >= 0.5})
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else f"CPU, {torch.get_num_threads()} threads"
    print_table([device, "seconds", "times decoding and the bare passes", "peak MB", "images encoded"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--photographs", type=int)
    main(parser.parse_args().photographs)
