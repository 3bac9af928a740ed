"""Models at the edges of what their formats can say. Most were found by scripts/fuzz."""

import numpy as np
import pytest

from nets import Net
from oracles import run_hone


def test_a_reshape_by_an_empty_variable_does_not_read_past_its_input():
    net = Net()
    x, sizes = net.input([0], np.int32), net.input([0], np.int32)
    net.graph.tensors[sizes].isVariable = True
    with pytest.raises((ValueError, RuntimeError), match="must not be a variable"):
        run_hone(net.finish(net.op("RESHAPE", [x, sizes])), [np.zeros(0, np.int32)] * 2)
