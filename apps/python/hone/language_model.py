"""Language models: text and token ids in, logits and text out."""

import operator
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import SupportsIndex, cast

import numpy as np
import numpy.typing as npt

from hone import _native

Tokens = Iterable[SupportsIndex]
Messages = Sequence[Mapping[str, str]]


def _ids(tokens: Tokens) -> list[int]:
    if isinstance(tokens, str | bytes):
        raise TypeError("token ids are needed here; encode() makes them of a text")
    ids = [operator.index(token) for token in tokens]
    for token in ids:
        if not 0 <= token < 2**31:
            raise ValueError(f"token {token} is out of range")
    return ids


class LanguageModel:
    """A decoder, its key-value cache and its tokenizer.

    `path` is a Hugging Face folder, a GGUF file, an ONNX decoder, or a file that `hone quantize` wrote. Bad files and
    arguments raise ValueError.
    """

    def __init__(self, path: str | os.PathLike[str], threads: int = 1) -> None:
        self._source = _native.open_language_model(Path(path))
        self._model = _native.LanguageModel(self._source, threads)
        # The native calls let other threads run.
        self._lock = threading.Lock()

    @cached_property
    def _tokenizer(self) -> "_native.Tokenizer":
        return _native.Tokenizer(self._source)

    @property
    def vocabulary_size(self) -> int:
        return self._model.vocabulary_size()

    @property
    def context_length(self) -> int:
        return self._model.context_length()

    @property
    def tokens(self) -> list[int]:
        """Those in the cache."""
        with self._lock:
            return self._model.tokens()

    def encode(self, text: str) -> list[int]:
        """Adds no token, and takes the spelling of a control token as plain text."""
        return self._tokenizer.encode(text.encode(), False)

    def encode_chat(self, messages: Messages) -> list[int]:
        """Messages with a "role" and a "content" in the model's chat format, up to where the answer starts."""
        return self._tokenizer.encode_chat([(message["role"], message["content"].encode()) for message in messages])

    def decode(self, ids: Tokens) -> str:
        return self._tokenizer.decode(_ids(ids))

    def reset(self) -> None:
        """Empties the cache."""
        self.truncate(0)

    def truncate(self, count: int) -> None:
        """Keeps only the first `count` tokens of the cache."""
        with self._lock:
            self._model.truncate(count)

    def feed(self, ids: Tokens, all_logits: bool = False) -> npt.NDArray[np.float32]:
        """Appends to the cache. Returns the last position's logits, or with `all_logits` a row for each of `ids`."""
        with self._lock:
            logits = self._model.feed(_ids(ids), bool(all_logits))
        return logits.reshape(-1, self.vocabulary_size) if all_logits else logits

    def generate(
        self,
        prompt: str | Messages | Tokens,
        max_tokens: int | None = None,
        *,
        temperature: float | None = None,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: int | None = None,
        stop: str | Iterable[str] = (),
    ) -> Iterator[str]:
        """Yields the answer, some whole characters at a time.

        The prompt is a text to continue, messages for the chat format, or token ids. It is the whole context; as much
        of the cache is kept as agrees with it. The options are those of `hone generate`.
        """
        for name, count in (("max_tokens", max_tokens), ("top_k", top_k), ("seed", seed)):
            if count is not None and count < 0:
                raise ValueError(f"{name} is {count}, and must be 0 or more")
        stops = [stop] if isinstance(stop, str) else list(stop)
        generation = _native.Generation(
            self._model, self._tokenizer, self._prompt_ids(prompt), max_tokens, temperature, top_k, top_p, seed, stops
        )
        return self._pieces(generation)

    def _prompt_ids(self, prompt: str | Messages | Tokens) -> list[int]:
        if isinstance(prompt, str):
            return self._tokenizer.encode(prompt.encode(), True)
        items = list(prompt)
        if items and isinstance(items[0], Mapping):
            return self.encode_chat(cast("Messages", items))
        return _ids(cast("Tokens", items))

    def _pieces(self, generation: "_native.Generation") -> Iterator[str]:
        while True:
            with self._lock:
                piece = generation.next()
            if piece is None:
                return
            yield piece
