"""Sentence embeddings from a small ONNX model."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from epitomize_files.errors import FileError, quoted

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
_BATCH_TOKENS = 1024


class TextModel:
    """A model from a folder or from Hugging Face, with `tokenizer.json` and `onnx/model.onnx` or `model.onnx`."""

    def __init__(self, name: str) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ImportError as error:
            raise FileError("--text needs the text extra: in a clone, pip install '.[text]'") from error
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        weights, vocabulary = _find(name, "onnx/model.onnx", "model.onnx"), _find(name, "tokenizer.json")
        with weights.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        try:
            tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            self.width: int = self._pooled([self._tokenizer.encode("width").ids]).shape[1]
        except Exception as error:  # neither library has an error class of its own to catch
            raise FileError(f"{quoted(name)} is not a usable sentence model: {error}") from error

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return a vector of length 1 for each text: the mean over its first `MAX_TOKENS` tokens."""
        distinct = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(list(distinct))]
        lengths = np.array([len(ids) for ids in tokens])
        vectors = np.zeros((len(distinct), self.width), np.float32)
        # Texts of one length run together, so no time goes into padding.
        for length in np.unique(lengths[lengths > 0]).tolist():
            alike = np.flatnonzero(lengths == length)
            for rows in np.array_split(alike, -(-len(alike) * length // _BATCH_TOKENS)):
                vectors[rows] = self._pooled([tokens[row] for row in rows])
        return vectors[[distinct[text] for text in texts]]

    def _pooled(self, tokens: list[list[int]]) -> NDArray[np.float32]:
        ids = np.array(tokens, np.int64)
        offered = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}
        output = self._session.run(None, inputs)[0]
        means: NDArray[np.float32] = output.mean(axis=1) if output.ndim == 3 else output
        return means / np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-12)


def _find(model: str, *paths: str) -> Path:
    """Return the first of these files that the model has. A cached copy comes first: stored plans need that version."""
    if Path(model).is_dir():
        found = next((Path(model, path) for path in paths if Path(model, path).is_file()), None)
        if found is None:
            raise FileError(f"the model folder {model} has no {' or '.join(paths)}")
        return found
    from huggingface_hub import hf_hub_download

    for cached in (True, False):
        for path in paths:
            try:
                return Path(hf_hub_download(model, path, local_files_only=cached))
            except Exception as error:  # the hub's own errors, its HTTP client's, and the disk's
                failure = error
    cause = str(failure).partition("\n")[0]
    raise FileError(
        f"{quoted(model)} is no folder, and Hugging Face did not give its {paths[0]} ({cause})"
    ) from failure
