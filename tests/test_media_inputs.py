"""The ways in which images, audio and signals arrive, and the ways in which they are bad."""

import io
import struct
import zipfile
import zlib

import fsspec
import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from dsdiff_ops import InputError, audit
from dsdiff_ops.config import make_monitor
from dsdiff_ops.runner import Run, prepare
from dsdiff_ops.sources.media import audio, files, images, tables
from dsdiff_ops.sources.media import signals as signal_codec
from dsdiff_ops.sources.media.items import UnreadableError
from dsdiff_ops.sources.types import TEXT
from tests.media import encoded, folder_of, pictures, signals, tone, tones, wav, waves

PNGS = [encoded(one) for one in pictures(12, seed=0)]


def prepared(reference, current=None, **keys):
    """The plan and the current side's content. DataFrames pass as they are."""
    sources = {"reference": reference, "current": reference if current is None else current}
    files = {side: str(source) for side, source in sources.items() if not isinstance(source, pd.DataFrame)}
    monitor = make_monitor(keys | files)
    run = Run(prepare(monitor, locate=lambda side, source: (source or sources[side], {})))
    plan = run.plan()
    return plan, run.context(plan).tables["current"].media


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_every_way_to_give_images_reads_the_same(tmp_path):
    folder = folder_of(tmp_path / "set" / "day 1", PNGS, ".png")
    paths = sorted(folder.iterdir())
    pd.DataFrame({"photo": [f"day 1/{path.name}" for path in paths]}).to_csv(tmp_path / "set" / "list.csv", index=False)
    pd.DataFrame({"photo": [{"bytes": one, "path": None} for one in PNGS]}).to_parquet(tmp_path / "hub.parquet")
    fsspec.filesystem("memory").put(str(folder), f"/{tmp_path.name}", recursive=True)
    ways = [
        (folder, {}),
        (tmp_path / "set" / "*" / "*.png", {}),
        (zipped(tmp_path / "set.zip", {path.name: path.read_bytes() for path in paths}), {}),
        (f"memory://{tmp_path.name}", {}),
        (tmp_path / "set" / "list.csv", {"column": "photo"}),
        (tmp_path / "hub.parquet", {"modality": "image"}),
        (pd.DataFrame({"photo": PNGS}), {}),
        (pd.DataFrame({"photo": paths, "label": 1}), {"column": "photo"}),
        (pd.DataFrame({"photo": PNGS, "name": [path.name for path in paths]}), {"modality": "image"}),
    ]
    for source, keys in ways:
        plan, media = prepared(source, **keys)
        assert (plan.columns.modality, plan.breaks) == ("image", []), source
        np.testing.assert_array_equal([media.decoded(row) for row in range(12)], pictures(12, seed=0))


def test_every_way_to_give_signals_reads_the_same(tmp_path):
    rows = waves(12, seed=0)[0].round(6)
    np.save(tmp_path / "all.npy", rows)
    (tmp_path / "each").mkdir()
    for number, row in enumerate(rows):
        np.save(tmp_path / "each" / f"{number:02}.npy", row)
    wide = pd.DataFrame(rows).add_prefix("t").assign(subject=7)
    wide[sorted(wide)].to_csv(tmp_path / "wide.csv", index=False)  # t10 comes before t2
    signals(rows).to_parquet(tmp_path / "lists.parquet")
    signals(rows.tolist()).to_csv(tmp_path / "lists.csv", index=False)
    ways = [(tmp_path / name, {}) for name in ("all.npy", "each")]
    ways += [(source, {"modality": "signal"}) for source in (tmp_path / "wide.csv", pd.DataFrame(rows))]
    ways += [(source, {"column": "signal"}) for source in (signals(rows), *tmp_path.glob("lists.*"))]
    for source, keys in ways:
        plan, media = prepared(source, **keys)
        assert plan.columns.modality == "signal", source
        np.testing.assert_allclose([media.decoded(row) for row in range(12)], rows, atol=1e-12)


def test_a_folder_against_a_table_is_no_change_of_schema(tmp_path):
    table = pd.DataFrame({"photo": PNGS, "label": "cat"})
    folder = folder_of(tmp_path / "a", PNGS, ".png")
    assert prepared(table, folder, column="photo")[0].breaks == []
    assert prepared(folder, table)[0].breaks == []


def test_subfolders_can_be_the_labels(tmp_path):
    folder_of(tmp_path / "set" / "cat", PNGS[:6], ".png")
    folder_of(tmp_path / "set" / "dog", PNGS[6:], ".png")
    assert prepared(tmp_path / "set", target="folder")[0].columns.fully_labelled


def test_a_snapshot_notices_a_changed_file_and_keeps_the_old_one(tmp_path):
    folder = folder_of(tmp_path / "a", PNGS, ".png")
    before, media = prepared(folder)
    assert prepared(folder)[0].datasets == before.datasets
    (folder / "0003.png").write_bytes(PNGS[0])
    assert prepared(folder)[0].datasets["current"].digest != before.datasets["current"].digest
    np.testing.assert_array_equal(media.decoded(3), pictures(12, seed=0)[3])


def _turned(pixels):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encoded(np.rot90(pixels), exif=exif)


@pytest.mark.parametrize(
    ("save", "channels", "depth"),
    [
        (lambda pixels: encoded(pixels[..., 0]), 1, 8),
        (lambda pixels: encoded(Image.fromarray(pixels).convert("RGBA")), 4, 8),
        (lambda pixels: encoded(pixels[..., 0].astype(np.uint16) * 257), 1, 16),
        (lambda pixels: encoded(Image.fromarray(pixels).convert("CMYK"), "TIFF"), 4, 8),
        (lambda pixels: encoded(Image.fromarray(pixels[..., 0]).convert("P"), "GIF"), None, 8),
        (_turned, 3, 8),
    ],
    ids=["grey", "RGBA", "16 bit", "CMYK", "palette", "EXIF rotation"],
)
def test_colour_modes_decode_to_the_same_pixels(save, channels, depth):
    grey = pictures(1, seed=0)[0][:20, :, :1].repeat(3, axis=2)
    kept, facts = images.admit(save(grey))
    np.testing.assert_array_equal(images.decode(kept), grey)
    assert facts == {"width": 32, "height": 20, "channels": channels or facts["channels"], "bit depth": depth}


def test_a_large_image_is_kept_small_and_remembers_its_size():
    kept, facts = images.admit(encoded(np.zeros((600, 1200, 3), np.uint8), "JPEG"))
    assert (images.decode(kept).shape, facts["width"]) == ((256, 512, 3), 1200)


def test_stereo_and_any_rate_decode_to_the_same_clip():
    for rate, channels, format in ((8_000, 1, "WAV"), (44_100, 2, "FLAC")):
        kept, facts = audio.admit(wav(np.tile(tone(rate=rate)[:, None], channels), rate, format))
        assert (facts["sample rate"], facts["channels"], facts["duration (s)"]) == (rate, channels, pytest.approx(0.3))
        np.testing.assert_allclose(audio.decode(kept)[100:-100], tone()[100:-100], atol=2e-3)


def test_signals_of_unequal_length_and_with_gaps():
    wide = pd.DataFrame([np.arange(10.0), [0, 1, None, 3, 4, 5, None, None, None, None], [None] * 10])
    plan, media = prepared(wide, modality="signal")
    assert [media.facts(row)["length"] for row in (0, 1)] == [10, 6]
    np.testing.assert_array_equal(media.decoded(1), np.arange(6))
    assert "1 of 3 could not be used (fewer than 4 numbers): 'row 2'" in " ".join(plan.notes)


def test_properties_measure_what_they_are_named_for():
    clip = audio.measure(tone(200, seconds=1, silence=0.5, level=0.1))
    assert clip["leading silence (s)"] == pytest.approx(0.5, abs=0.04)
    assert clip["loudness (dB)"] == pytest.approx(20 * np.log10(0.1 / np.sqrt(2)), abs=0.3)
    assert (clip["pitch (Hz)"], clip["pitch variation"]) == pytest.approx((200, 0), abs=0.5)
    octave = audio.measure(np.concatenate([tone(200, 1), tone(400, 1)]))
    assert octave["pitch variation"] == pytest.approx(12, abs=0.3)
    # A sine of twice the full scale is beyond it for two thirds of the time.
    clipping = [audio.admit(wav(tone(50, level=level).clip(-1, 1)))[1]["clipping (%)"] for level in (0.9, 2)]
    assert clipping == pytest.approx([0, 66.7], abs=2)

    sine = 5 + 2 * np.sin(2 * np.pi * 7 * np.arange(4000) / 4000) + np.random.default_rng(0).normal(0, 0.1, 4000)
    sine[100:130] = sine[100]
    expected = {"level": 5, "amplitude": 2**0.5, "noise": 0.1 / 2**0.5, "longest flat stretch": 30}
    measured = signal_codec.measure(sine)
    assert {name: measured[name] for name in expected} == pytest.approx(expected, rel=0.06)
    assert measured["dominant frequency"] == 7

    halves = np.repeat([[50] * 8 + [150] * 8], 16, axis=0).astype(np.uint8)[..., None].repeat(3, axis=2)
    sharp, ramp = images.measure(halves), images.measure(np.sort(pictures(1, seed=0)[0], axis=1))
    assert (sharp["brightness"], sharp["contrast"], sharp["colourfulness"]) == (100, 50, 0)
    assert sharp["sharpness"] > 3 * ramp["sharpness"]


def test_bad_files_are_counted_and_named(tmp_path):
    folder = folder_of(tmp_path / "a", PNGS, ".png")
    (folder / "0001.png").write_bytes(PNGS[1][:200])
    (folder / "0002.png").write_bytes(b"")
    for stray in (".DS_Store", "notes.txt"):
        (folder / stray).write_text("x")
    plan, media = prepared(folder)
    assert np.flatnonzero(~media.readable).tolist() == [1, 2]
    assert "2 of 12 could not be used (damaged, or not an image): '0001.png', '0002.png'" in plan.notes[0]
    assert "skipped (2): '.DS_Store', 'notes.txt'" in plan.notes[1]


def test_an_absurd_image_is_refused_by_its_header(monkeypatch):
    header = b"IHDR" + struct.pack(">IIBBBBB", 12_000, 12_000, 8, 2, 0, 0, 0)
    absurd = PNGS[0][:12] + header + struct.pack(">I", zlib.crc32(header)) + PNGS[0][33:]
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", lambda _: pytest.fail("it was decoded"))
    with pytest.raises(UnreadableError, match="more pixels than the limit of 120,000,000"):
        images.admit(absurd)


def test_a_zip_that_expands_too_far_is_refused_unread(tmp_path, monkeypatch):
    archive = zipped(tmp_path / "a.zip", {"a.png": bytes(3 * 2**20)})
    monkeypatch.setattr(files, "_ANY_ZIP_BYTES", 2**20)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("it was opened"))
    with pytest.raises(InputError, match=r"would expand to 3 MB\. The limit for a zip file is 100 times"):
        prepared(archive)


def test_an_array_of_objects_is_never_unpickled():
    np.save(file := io.BytesIO(), np.array([{"a": 1}], dtype=object), allow_pickle=True)
    with pytest.raises(UnreadableError):
        signal_codec.load_array(file.getvalue())


def test_a_cell_cannot_name_another_store():
    fsspec.filesystem("memory").pipe("/elsewhere.png", PNGS[0])
    with pytest.raises(InputError, match="not in the same kind of store as the table"):
        prepared(pd.DataFrame({"photo": ["memory://elsewhere.png"]}), column="photo")


def test_mixed_or_unusable_sources_give_one_line_with_the_remedy(tmp_path):
    photos, clips = folder_of(tmp_path / "photos", PNGS, ".png"), folder_of(tmp_path / "clips", tones(3, 0), ".wav")
    mixed = folder_of(folder_of(tmp_path / "mixed", PNGS, ".png"), tones(3, 0), ".wav")
    (tmp_path / "cut.zip").write_bytes(zipped(tmp_path / "a.zip", {"a.png": PNGS[0]}).read_bytes()[:50])
    cases = {
        "12 image and 3 audio files. Set `modality` to image or audio": (mixed, mixed),
        "3 audio files, and no image file": (photos, clips),
        "holds table data, and the current source image data": (pd.DataFrame({"a": [1]}), photos),
        "mixes image and audio in 'x'": (pd.DataFrame({"x": PNGS[:3] + tones(3, 0)}), photos),
        "holds no readable image": (photos, folder_of(tmp_path / "bad", [b"x", b"y"], ".jpg")),
        "cannot be read as a zip file": (tmp_path / "cut.zip", photos),
        "does not exist": (photos, tmp_path / "late"),
    }
    for message, sources in cases.items():
        with pytest.raises(InputError, match=message) as raised:
            audit(*sources)
        assert "\n" not in str(raised.value)
    assert prepared(mixed, modality="audio")[0].datasets["current"].rows == 3


def test_texts_that_start_with_a_bracket_are_no_signals():
    lines = pd.DataFrame({"line": [f"[{second}.5] the door was opened again" for second in range(20)]})
    assert not tables.kinds_in(lines["line"].astype(TEXT))
    assert tables.kinds_in(pd.Series(["[1e-3, null, -2]", "[[1], [2], [3]]"], dtype=TEXT)) == {"signal": 2}


def test_a_table_with_a_chart_beside_it_stays_a_table(tmp_path):
    folder = folder_of(tmp_path / "export", PNGS[:1], ".png")
    pd.DataFrame({"amount": [1.5, 2.5]}).to_csv(folder / "part.csv", index=False)
    assert audit(folder, folder, engines=["segments"]).compared == {"amount": "number"}


@pytest.mark.parametrize("decoded", [np.asarray, Image.fromarray])
def test_decoded_images_are_refused_with_the_remedy(decoded):
    with pytest.raises(InputError, match="give each file's bytes or its path"):
        prepared(pd.DataFrame({"x": [*map(decoded, pictures(3, 0))]}), column="x", modality="image")
