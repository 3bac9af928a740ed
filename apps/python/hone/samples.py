"""From the forms that samples have in Python to files, which the compiler streams as often as it needs."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

Samples = str | PathLike[str] | ArrayLike | Iterable[Any]
Data = Samples | Mapping[str, Samples]


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__")


def _is_ragged(array: object) -> bool:
    """NumPy and pandas keep arrays of different lengths as objects."""
    return getattr(array, "dtype", None) == np.dtype(object)


def _upright(picture: Any) -> Any:
    """In a mode that a PNG holds, and turned as the picture's file would be."""
    from PIL import ImageOps

    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):  # Pillow would clip these 16 bits to 8.
        return picture.convert("I").convert("I;16")
    return picture if picture.mode in ("L", "RGB", "RGBA") else picture.convert("RGBA")


def _save_sample(sample: Any, stem: Path, place: str) -> Path:
    """Pictures stay pictures, so that they are resized and scaled as those of a folder are."""
    if isinstance(sample, str | PathLike):
        if not Path(sample).is_file():
            raise ValueError(f"{place} is no array of numbers, and no file: {sample!r}")
        path = stem.with_suffix(Path(sample).suffix)
        path.symlink_to(Path(sample).resolve())
    elif hasattr(sample, "getbands"):  # An image of Pillow.
        path = stem.with_suffix(".png")
        _upright(sample).save(path, compress_level=1)
    else:
        try:
            # Whole numbers in a list stand for real values too.
            array = np.asarray(sample, None if _is_array(sample) else np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{place} is no array of numbers: {error}") from None
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{place} holds {array.dtype}, not numbers")
        path = stem.with_suffix(".npy")
        np.save(path, array)
    return path


class Spool:
    """Writes what is in memory, or can be read only once, into `folder`."""

    def __init__(self, folder: Path, count_inputs: Callable[[], int]) -> None:
        self._folder, self._count_inputs = folder, count_inputs
        self._labels: dict[Path, str] = {}

    def arguments(self, data: Data | None) -> list[str]:
        """As `--data` takes them."""
        if data is None:
            return []
        if isinstance(data, Mapping):
            if not data:
                raise ValueError("the data holds no samples")
            return [argument for name, samples in data.items() for argument in self._store(samples, name)]
        return self._store(data, None)

    def without_paths(self, message: str) -> str:
        """Calls the spooled files what the caller would."""
        own_file = rf"{re.escape(str(self._folder))}/\d+/\d+[^:]*"
        message = re.sub(f": {own_file}", "", re.sub(f": {own_file}: it ", " ", message))
        for path, label in self._labels.items():
            message = message.replace(str(path), label)
        return message

    def _new_path(self, key: str | int | None, suffix: str) -> Path:
        path = self._folder / f"{len(self._labels)}{suffix}"
        self._labels[path] = "the data" if key is None else f"the data for input {key!r}"
        return path

    def _store(self, samples: Any, name: str | None) -> list[str]:
        paths: dict[Any, str | PathLike[str]]
        if isinstance(samples, str | PathLike):
            paths = {name: samples}
        elif (_is_array(samples) and not _is_ragged(samples)) or not isinstance(samples, Iterable):
            paths = {name: self._new_path(name, ".npy")}
            np.save(paths[name], np.asarray(samples), allow_pickle=False)
        elif name is None:
            paths = self._stream(self._by_input(sample) for sample in samples)
        else:
            paths = self._stream({name: sample} for sample in samples)
        return [f"{key}={os.fspath(path)}" if isinstance(key, str) else os.fspath(path) for key, path in paths.items()]

    def _by_input(self, sample: Any) -> Mapping[Any, Any]:
        if isinstance(sample, Mapping):
            return sample
        if not isinstance(sample, tuple | list):
            return {None: sample}
        if self._count_inputs() > 1:
            return dict(enumerate(sample))
        return {
            None: sample[0] if len(sample) == 1 and (_is_array(sample[0]) or hasattr(sample[0], "getbands")) else sample
        }

    def _stream(self, samples: Iterable[Mapping[Any, Any]]) -> dict[Any, str | PathLike[str]]:
        """For each input, a list that names a file for each sample."""
        paths: dict[Any, str | PathLike[str]] = {}
        with ExitStack() as files:
            lists: dict[Any, BinaryIO] = {}
            for number, sample in enumerate(samples):
                for key in sample if number == 0 else ():
                    paths[key] = path = self._new_path(key, ".txt")
                    path.with_suffix("").mkdir()
                    lists[key] = files.enter_context(path.open("wb"))
                if sample.keys() != paths.keys():
                    raise ValueError(f"sample {number} has the inputs {list(sample)}, but sample 0 has {list(paths)}")
                for key, names in lists.items():
                    path = Path(paths[key])
                    place = f"{self._labels[path]}: sample {number}"
                    names.write(
                        os.fsencode(_save_sample(sample[key], path.with_suffix("") / str(number), place)) + b"\n"
                    )
        if not paths:
            raise ValueError("the data holds no samples")
        return paths
