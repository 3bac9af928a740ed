"""From the forms that samples have in Python to files, which the compiler streams as often as it needs."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

Samples = str | PathLike[str] | ArrayLike | Iterable[Any]
Data = Samples | Mapping[str, Samples]


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__")


class _Column:
    """A .npy file that grows by one sample at a time."""

    def __init__(self, file: BinaryIO, label: str) -> None:
        self._file, self._label = file, label
        self._count = 0
        self._shape: tuple[int, ...] = ()
        self._dtype: np.dtype[Any] = np.dtype(np.float32)

    def write_header(self) -> None:
        """NumPy leaves room in a header for the count to grow."""
        self._file.seek(0)
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": (self._count, *self._shape)}
        np.lib.format.write_array_header_1_0(self._file, header)

    def append(self, sample: Any) -> None:
        place = f"{self._label}: sample {self._count}"
        try:
            # A list of whole numbers may be followed by one with fractions.
            array: NDArray[Any] = np.asarray(sample, None if _is_array(sample) else np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{place} is no array of numbers: {error}") from None
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{place} holds {array.dtype}, not numbers")
        if self._count == 0:
            self._shape, self._dtype = array.shape, array.dtype
            self.write_header()
        if array.shape != self._shape:
            raise ValueError(f"{place} has shape {list(array.shape)}, but sample 0 has {list(self._shape)}")
        stored = array.astype(self._dtype, copy=False)
        if self._dtype.kind != "f" and not np.array_equal(stored, array):
            raise ValueError(f"{place} holds {array.dtype}, but sample 0 holds {self._dtype}")
        self._file.write(stored.tobytes())
        self._count += 1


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
        for path, label in self._labels.items():
            message = message.replace(str(path), label)
        return message

    def _new_path(self, key: str | int | None) -> Path:
        path = self._folder / f"{len(self._labels)}.npy"
        self._labels[path] = "the data" if key is None else f"the data for input {key!r}"
        return path

    def _store(self, samples: Any, name: str | None) -> list[str]:
        paths: dict[Any, str | PathLike[str]]
        if isinstance(samples, str | PathLike):
            paths = {name: samples}
        elif _is_array(samples) or not isinstance(samples, Iterable):
            paths = {name: self._new_path(name)}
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
        return {None: sample[0] if len(sample) == 1 and _is_array(sample[0]) else sample}

    def _stream(self, samples: Iterable[Mapping[Any, Any]]) -> dict[Any, str | PathLike[str]]:
        paths: dict[Any, str | PathLike[str]] = {}
        columns: dict[Any, _Column] = {}
        with ExitStack() as files:
            for number, sample in enumerate(samples):
                for key in sample if number == 0 else ():
                    paths[key] = path = self._new_path(key)
                    columns[key] = _Column(files.enter_context(path.open("wb")), self._labels[path])
                if sample.keys() != columns.keys():
                    raise ValueError(f"sample {number} has the inputs {list(sample)}, but sample 0 has {list(columns)}")
                for key, column in columns.items():
                    column.append(sample[key])
            for column in columns.values():
                column.write_header()
        if not paths:
            raise ValueError("the data holds no samples")
        return paths
