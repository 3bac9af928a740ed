"""What the benchmark times."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Arrays = list[np.ndarray]


@dataclass
class Runner:
    """`run` is what is timed. The inputs are already in place, as far as the engine's interface allows."""

    run: Callable[[], object]
    outputs: Callable[[], Arrays]
