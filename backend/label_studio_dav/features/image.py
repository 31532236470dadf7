"""Images as vectors: descriptors of layout, edges, colour and texture, or a pretrained encoder's embedding."""

import hashlib
import io
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from label_studio_dav.errors import InputError
from label_studio_dav.features.hub import model_folder
from label_studio_dav.features.media import Encoder
from label_studio_dav.features.vectors import embedding_block, grouped_block
from label_studio_dav.settings import load_environment

MAX_PIXELS = 64_000_000
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF")  # some of Pillow's others start outside programs
_SIDE = 64
_ANGLES = 8
_CELLS = (np.arange(_SIDE) // 16)[:, None] * 4 + np.arange(_SIDE) // 16
_MODEL_SIDE = 224
_IMAGENET_MEAN, _IMAGENET_STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def image_encoder() -> Encoder:
    """The operator's pretrained encoder if there is one and it loads, else the descriptors."""
    widths = [len(part) for part in _descriptors(Image.new("RGB", (_SIDE, _SIDE)))]
    simple = Encoder(
        "image descriptors 1",
        sum(widths),
        lambda file: np.concatenate(_descriptors(open_image(file, _SIDE))),
        partial(grouped_block, widths=widths),
    )
    model = load_environment().image_model
    if model is None:
        return simple
    try:
        return _pretrained(model)
    except ImportError:
        why = "it needs `pip install 'label-studio-dav[images]'`"
    except Exception as error:  # onnxruntime, transformers and the hub share no base class
        why = str(error).partition("\n")[0].rstrip(".")
    return replace(simple, notes=(f"Simple image descriptors are in use, as {model!r} could not be loaded: {why}.",))


def open_image(file: bytes, side: int, *, square: bool = True) -> Image.Image:
    """The image upright, in RGB on white: a square of `side` pixels, or in its own shape within one."""
    try:
        image: Image.Image = Image.open(io.BytesIO(file), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft("RGB", (side, side))  # a JPEG is then decoded at a fraction of its size
        ImageOps.exif_transpose(image, in_place=True)
        scale = min(side / max(image.size), 1)
        fitted = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
        return _resized(image, (side, side) if square else fitted)
    except Image.DecompressionBombError:
        raise InputError(f"the image is over the limit of {MAX_PIXELS // 10**6} million pixels") from None
    except UnidentifiedImageError:
        raise InputError(f"not an image in one of the formats {', '.join(_FORMATS)}") from None
    except Exception as error:  # Pillow's decoders raise many types
        raise InputError(f"a damaged image ({error})") from None


def _resized(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    shrink = partial(Image.Image.resize, size=size, resample=Image.Resampling.BICUBIC, reducing_gap=3)
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which a plain conversion would clip to white
        levels = np.nan_to_num(np.asarray(shrink(image.convert("F")), float))
        return Image.fromarray((255 * (levels - levels.min()) / (np.ptp(levels) or 1)).astype(np.uint8)).convert("RGB")
    if image.has_transparency_data:
        white = Image.new("RGBA", size, "white")
        return Image.alpha_composite(white, shrink(image.convert("RGBA"))).convert("RGB")
    return shrink(image if image.mode in ("RGB", "L") else image.convert("RGB")).convert("RGB")


def _descriptors(image: Image.Image) -> list[np.ndarray]:
    grey = image.convert("L")
    layout = np.asarray(grey.reduce(8)).ravel() / 255
    tints = np.asarray(image.reduce(16).convert("YCbCr"))[..., 1:].ravel() / 255
    shades = np.asarray(image) // 64 @ np.array([16, 4, 1])
    colours = np.sqrt(np.bincount(shades.ravel(), minlength=64) / shades.size)
    levels = [np.asarray(grey.reduce(factor), np.float32) for factor in (1, 2)]
    return [np.r_[layout, tints], _edges(levels[0]), colours, np.concatenate([_texture(level) for level in levels])]


def _edges(grey: np.ndarray) -> np.ndarray:
    """Histograms of oriented gradients on a grid of four by four."""
    down, across = np.gradient(grey)
    strength = np.hypot(down, across).ravel()
    angle = np.arctan2(down, across).ravel() * (_ANGLES / np.pi)
    below = np.floor(angle)
    counts = sum(
        np.bincount(_CELLS.ravel() * _ANGLES + bins.astype(int) % _ANGLES, strength * share, 16 * _ANGLES)
        for bins, share in ((below, 1 - angle + below), (below + 1, angle - below))
    )
    return np.sqrt(counts / (strength.sum() or 1))


def _texture(grey: np.ndarray) -> np.ndarray:
    """How often each pattern of brighter neighbours (above, below, left, right) occurs, and the contrast."""
    centre = grey[1:-1, 1:-1]
    steps = np.array([grey[:-2, 1:-1], grey[2:, 1:-1], grey[1:-1, :-2], grey[1:-1, 2:]]) - centre
    patterns = np.array([1, 2, 4, 8]) @ (steps > 2).reshape(4, -1)
    return np.sqrt(np.r_[np.bincount(patterns, minlength=16) / centre.size, np.abs(steps).mean() / 64])


@lru_cache(maxsize=1)
def _pretrained(model: str) -> Encoder:
    name, embed = _onnx(Path(model).expanduser()) if model.lower().endswith(".onnx") else _transformers(model)
    width = len(embed(Image.new("RGB", (_MODEL_SIDE, _MODEL_SIDE))))
    return Encoder(f"image model 1 {name}", width, lambda file: embed(open_image(file, _MODEL_SIDE)), embedding_block)


def _onnx(path: Path) -> tuple[str, Callable[[Image.Image], np.ndarray]]:
    import onnxruntime

    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    entry = session.get_inputs()[0]
    height, width = (size if isinstance(size, int) else _MODEL_SIDE for size in entry.shape[2:])

    def embed(image: Image.Image) -> np.ndarray:
        pixels = (np.asarray(image.resize((width, height)), np.float32) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        return _pooled(session.run(None, {entry.name: pixels.transpose(2, 0, 1)[None]})[0][0])

    return digest, embed


def _transformers(model: str) -> tuple[str, Callable[[Image.Image], np.ndarray]]:
    import torch
    from transformers import AutoImageProcessor, AutoModel

    folder = model_folder(model, _weights_and_configs)
    processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    network = AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False).eval()
    network = getattr(network, "vision_model", network)  # the image half of a model such as CLIP

    def embed(image: Image.Image) -> np.ndarray:
        with torch.inference_mode():
            return _pooled(network(**processor(image, return_tensors="pt"))[0][0].float().numpy())

    return model, embed


def _weights_and_configs(files: list[str]) -> list[str]:
    weights = sorted(file for file in files if re.fullmatch(r"model(-\d+-of-\d+)?\.safetensors", file))
    complete = any(re.fullmatch(r"model(-(\d+)-of-\2)?\.safetensors", file) for file in weights)
    return [*(file for file in files if file.endswith(".json") and "/" not in file), *weights] if complete else []


def _pooled(output: np.ndarray) -> np.ndarray:
    """One vector from a transformer's tokens (the first stands for the image) or a convolution's maps."""
    return output[0] if output.ndim == 2 else output.reshape(len(output), -1).mean(axis=1)
