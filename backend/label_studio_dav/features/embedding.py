"""Sentence embeddings from an ONNX model on the Hugging Face hub or in a folder."""

import json
import re
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.errors import DavError
from label_studio_dav.features.cache import Cache, cached_vectors
from label_studio_dav.features.hub import files_in, model_folder

MAX_BYTES = 2000
"""Of UTF-8, which follows the number of tokens in any script. The rest of a text still counts through its terms."""
_PASSAGE = re.compile(rb".{1,500}(?:\s|\Z)|.{1,500}", re.DOTALL)
"""Sentence models learn from about 128 tokens, and read more at once both slower and worse."""
_BREAK = "\0"
_MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_LOADING = threading.Lock()


def embed(texts: list[str], model: str, cache: Cache | None) -> np.ndarray:
    """A row of unit length for each text, and of zeros for an empty one. Raises `DavError` if the model fails."""

    def compute(batch: list[str]) -> np.ndarray:
        with _LOADING:
            encoder = _load(model)
        passages = [passage for text in batch for passage in text.split(_BREAK)]
        owner = np.arange(len(batch)).repeat([text.count(_BREAK) + 1 for text in batch])
        # One at a time: a quantised model scales by batch, so a text's vector would depend on its neighbours.
        found = np.array(list(encoder.embed(passages, batch_size=1)))
        sums = group_sum(owner, found * np.array([[len(passage) or 1] for passage in passages]), len(batch))
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    vectors = np.nan_to_num(cached_vectors(cache, f"text:1:{model}", list(map(_passages, texts)), compute), copy=False)
    vectors[[not text for text in texts]] = 0
    return vectors


def _passages(text: str) -> str:
    """The start of the text, with a `_BREAK` between its passages."""
    start = text[:MAX_BYTES].replace(_BREAK, " ").encode(errors="replace")[:MAX_BYTES]
    return _BREAK.join(passage.decode(errors="ignore") for passage in _PASSAGE.findall(start))


@lru_cache(maxsize=2)
def _load(model: str) -> Any:
    try:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType

        folder, file = _locate(model)
        pooling = folder / "1_Pooling" / "config.json"
        first_token = pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        name = f"label-studio-dav/{folder}"
        with suppress(ValueError):  # registered already
            TextEmbedding.add_custom_model(
                name, PoolingType.CLS if first_token else PoolingType.MEAN, True, ModelSource(hf=model), 0, file
            )
        return TextEmbedding(name, cache_dir=str(folder), specific_model_path=str(folder), threads=1)
    except Exception as error:  # the hub, the tokenizer and onnxruntime share no class of error
        raise DavError(str(error).strip().partition("\n")[0] or type(error).__name__) from error


def _locate(model: str) -> tuple[Path, str]:
    """The model's folder and its ONNX file."""
    folder = model_folder(model, _needed)
    if not (needed := _needed(files_in(folder))):
        raise FileNotFoundError(f"it needs tokenizer.json and one of {', '.join(_MODEL_FILES)}")
    return folder, needed[-1]


def _needed(files: list[str]) -> list[str]:
    found = next((file for file in _MODEL_FILES if file in files), None)
    if found is None or not {"tokenizer.json", "tokenizer_config.json"} <= set(files):
        return []
    return [*(file for file in files if file.endswith(".json") or file == f"{found}_data"), found]
