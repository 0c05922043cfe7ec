"""Decode an image of any colour mode to upright 8-bit RGB, and measure it."""

import io

import numpy as np
from PIL import ExifTags, Image, ImageOps
from scipy import ndimage

from dsdiff_ops.sources.media.items import UnreadableError

MAX_PIXELS = 120_000_000
KEPT_SIDE = 512
_MEASURED_SIDE = 256
# Named, so that a file cannot choose a decoder that starts another program, as EPS does.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
_DEEP = {"I;16": 16, "I;16L": 16, "I;16B": 16, "I": 16, "F": 32}
_TOO_LARGE = f"more pixels than the limit of {MAX_PIXELS:,}"


def admit(content: bytes) -> tuple[bytes, dict[str, float]]:
    """What the store keeps, and the facts of the original. A large image is decoded at full size only here."""
    try:
        image = _open(content)
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        width, height = image.size[::-1] if turned else image.size
        channels = 3 if image.mode == "P" else len(image.getbands())
        facts = {"width": width, "height": height, "channels": channels, "bit depth": _DEEP.get(image.mode, 8)}
        image.draft(None, (KEPT_SIDE, KEPT_SIDE))
        upright = _as_rgb(image)
    except Image.DecompressionBombError:
        raise UnreadableError(_TOO_LARGE) from None
    except UnreadableError:
        raise
    except Exception:  # decoders raise nearly anything on damaged bytes
        raise UnreadableError("damaged, or not an image") from None
    if max(width, height) > KEPT_SIDE:
        upright.thumbnail((KEPT_SIDE, KEPT_SIDE))
        upright.save(copy := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        content = copy.getvalue()
    return content, {name: float(value) for name, value in facts.items()}


def decode(content: bytes) -> np.ndarray:
    """An array of shape (height, width, 3)."""
    return np.asarray(_as_rgb(_open(content)))


def _open(content: bytes) -> Image.Image:
    Image.init()
    image = Image.open(io.BytesIO(content), formats=[name for name in _FORMATS if name in Image.OPEN])
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableError(_TOO_LARGE)
    return image


def _as_rgb(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode in _DEEP:  # Pillow would clip these at 255, which turns most of them white
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        top = 65535 if image.mode != "F" or values.max() > 255 else 255 if values.max() > 1 else 1
        image = Image.fromarray((values * (255 / top)).clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def measure(pixels: np.ndarray) -> dict[str, float]:
    """Levels are on the scale of 0 to 255."""
    image = Image.fromarray(pixels)
    image.thumbnail((_MEASURED_SIDE, _MEASURED_SIDE))
    red, green, blue = np.moveaxis(np.asarray(image, dtype=np.float32), 2, 0)
    grey = np.asarray(image.convert("L"), dtype=np.float32)
    opponents = red - green, (red + green) / 2 - blue
    contrast = float(grey.std())
    return {
        "brightness": float(grey.mean()),
        "contrast": contrast,
        # Relative to the contrast, or every darker image would also count as blurred.
        "sharpness": float(ndimage.laplace(grey).std()) / max(contrast, 1.0),
        # Hasler and Süsstrunk's measure.
        "colourfulness": float(
            np.hypot(*(axis.std() for axis in opponents)) + 0.3 * np.hypot(*(axis.mean() for axis in opponents))
        ),
        "warmth": float((red - blue).mean()),
        "green tint": float((green - (red + blue) / 2).mean()),
    }
