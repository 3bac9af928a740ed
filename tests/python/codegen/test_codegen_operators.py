"""Generated C against the host's reference kernels, over the seeded nodes and graphs that test those."""

from functools import partial

import numpy as np
import pytest

from commands import assert_error, write
from firmware import CORTEX_M4, ROOT, assert_like_host, generate, random_runs
from layer_cases import LAYERS, Layers
from nets import random_array
from operator_cases import I32
from oracles import DRAWS, random_inputs
from random_graphs import draw_network
from test_operators import OPERATORS

DOCUMENTED = (ROOT / "docs/microcontrollers.md").read_text().split("## Operators")[1].split("\n## ")[0]
TABLE = " ".join(line for line in DOCUMENTED.splitlines() if line.startswith("|")).replace(",", " ").split()
NAMES = [name for name in OPERATORS | LAYERS if name in TABLE]
WITH_DSP = ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"]


class Nodes(Layers):
    """Many unconnected nodes in one model, since a compiler takes longer to start than to do one."""

    def parameter(self, values, dtype=I32, scale=None):
        return self.constant(values, dtype, scale)

    @classmethod
    def draw(cls, cases):
        """The model, and inputs for three runs."""
        net, outputs = cls(np.random.default_rng(0)), []
        for function, seed in cases:
            net.rng = np.random.default_rng(seed)
            net.snap = Layers(net.rng).snap
            outputs += np.atleast_1d(function(net)).tolist()
        forms = {x: (net.graph.tensors[x].shape, net.forms[x][0]) for x in net.graph.inputs}
        runs = [{x: random_array(net.rng, *form) for x, form in forms.items()} | net.fed for _ in range(3)]
        return net.finish(*outputs), [list(run.values()) for run in runs]


def accepted_cases(name, hone_cli, folder, seeds):
    """By types, the drawn nodes that have a kernel. The others must be refused with a reason."""
    cases = {}
    for function, forms in (table[name] for table in (OPERATORS, LAYERS) if name in table):
        for types in forms:
            for seed in range(seeds):
                case = (
                    partial(lambda net, function, types: function(net, types), function=function, types=types),
                    seed,
                )
                done = hone_cli("codegen", write(folder / "node.tflite", Nodes.draw([case])[0]), folder / "node")
                if done.returncode == 0:
                    cases.setdefault(types, []).append(case)
                else:
                    assert_error(done, "node.tflite", "C ")
    return cases


@pytest.mark.parametrize("name", NAMES)
def test_operator_gives_the_hosts_answers(name, hone_cli, tmp_path):
    cases = accepted_cases(name, hone_cli, tmp_path, DRAWS // (1 if name in WITH_DSP else 4))
    drawn = [types for table in (OPERATORS, LAYERS) if name in table for types in table[name][1]]
    assert {"float32", "int8", "int16"} & set(drawn) <= set(cases)
    model = generate(hone_cli, tmp_path, *Nodes.draw([case for some in cases.values() for case in some]))
    assert_like_host([model])
    if name in WITH_DSP:
        assert_like_host([model], CORTEX_M4)


@pytest.mark.parametrize(
    ("dtype", "weights"), [("float32", ""), ("int8", "int8"), ("int16", "int8"), ("int16", "int16")]
)
def test_random_graphs_give_the_hosts_answers(dtype, weights, hone_cli, quantize, tmp_path):
    models = []
    for seed in range(DRAWS):
        content = draw_network(seed)
        if dtype != "float32":
            samples = random_inputs(content, np.random.default_rng(seed))[0][None]
            content = quantize(content, samples, "--type", dtype, "--weights", weights, suffix=".circle")
        options = [[], [], ["--keep-inputs"], ["--max-ram", "1M"]][seed % 4]
        models.append(generate(hone_cli, tmp_path, content, random_runs(content, 2), *options, prefix=f"m{seed}"))
    assert_like_host(models, CORTEX_M4 if dtype == "int8" else ["gcc"])
