"""The optimiser: what it must fold, what it must leave, and that LiteRT gives the same answers afterwards."""

import numpy as np
import pytest

from nets import RELU, RELU6, VALID, Net, Scale, operators, parse
from oracles import DRAWS, assert_agree, assert_sound_file, litert, random_inputs, run, run_hone
from random_graphs import draw_network

LAYERS = ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"]


@pytest.fixture
def optimize(convert):
    """Optimises a model, checks that it means the same, and returns the result."""

    def check(model):
        written = convert(model)
        assert_sound_file(written)
        inputs = random_inputs(model, np.random.default_rng(0))
        original, optimised = litert(model), litert(written)
        assert_agree(run(optimised, inputs), run(original, inputs))
        assert [port["name"] for port in optimised.get_output_details()] == [
            port["name"] for port in original.get_output_details()
        ]
        return written

    return check


def add_layer(net, layer, has_bias=True):
    """A layer of three output channels, on a new input."""
    rng = np.random.default_rng(1)
    x = net.input([1, 3, 3, 3])
    shape = {"DEPTHWISE_CONV_2D": (1, 2, 2, 3), "FULLY_CONNECTED": (3, 9)}.get(layer, (3, 2, 2, 3))
    weights = net.constant(rng.normal(size=shape))
    bias = [net.constant(rng.normal(size=3))] if has_bias else []
    if layer == "FULLY_CONNECTED":
        return net.op(layer, [x, weights, *bias])
    if layer == "TRANSPOSE_CONV":
        return net.op(layer, [net.ints([1, 6, 6, 3]), weights, x, *bias], net.forms[x], strideH=2, strideW=2)
    return net.op(layer, [x, weights, *bias], strideH=1, strideW=1)


def batch_norm_model(layer, has_bias=True, order=1):
    net = Net()
    y = net.binary("MUL", *[add_layer(net, layer, has_bias), net.constant([2, -0.5, 3])][::order])
    return net.finish(net.binary("ADD", *[y, net.constant([[1, -2, 0.25]])][::order], activation=RELU6))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("layer", "has_bias"), [(name, True) for name in LAYERS] + [(name, False) for name in LAYERS[1:]]
)
def test_a_batch_norm_folds_into_the_layer(optimize, layer, has_bias, order):
    assert operators(optimize(batch_norm_model(layer, has_bias, order))) == [layer]


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("fuse_batchnorm_with_tconv=True", ["TRANSPOSE_CONV"]),
        ("fuse_batchnorm_with_tconv=False", ["TRANSPOSE_CONV", "MUL", "ADD"]),
        ("fuse_batchnorm_with_conv=True", ["TRANSPOSE_CONV", "MUL", "ADD"]),
    ],
)
def test_a_config_runs_only_the_passes_that_it_names(hone_cli, tmp_path, option, expected):
    (tmp_path / "in.tflite").write_bytes(batch_norm_model("TRANSPOSE_CONV"))
    config = f"[onecc]\none-optimize=True\n[one-optimize]\ninput_path=in.tflite\noutput_path=out.circle\n{option}\n"
    (tmp_path / "build.cfg").write_text(config)
    done = hone_cli("build", "-C", "build.cfg", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert operators((tmp_path / "out.circle").read_bytes()) == expected


@pytest.mark.parametrize("order", [1, -1])
def test_a_subtraction_folds_either_way_round(optimize, order):
    net = Net()
    y = net.binary("SUB", *[add_layer(net, "CONV_2D"), net.constant([1, 2, 3])][::order])
    assert operators(optimize(net.finish(y))) == ["CONV_2D"]


@pytest.mark.parametrize("shape", [(3, 1), (3, 3), (1, 1, 1, 1, 3)])
def test_a_constant_that_is_not_one_value_a_channel_stays(optimize, shape):
    net = Net()
    constant = net.constant(np.arange(np.prod(shape)).reshape(shape) + 2)
    y = net.binary("MUL", add_layer(net, "CONV_2D"), constant)
    assert operators(optimize(net.finish(y))) == ["CONV_2D", "MUL"]


def test_a_constant_with_two_uses_is_not_changed(optimize):
    net = Net()
    c = net.constant([3])
    y = net.binary("ADD", net.binary("MUL", net.dense(net.input([1, 1]), [[2]], [1]), c), c)
    written = optimize(net.finish(y))
    assert operators(written) == ["FULLY_CONNECTED"]
    assert run(litert(written), [[[1]]])[0] == 12


def test_shared_weights_are_not_copied_but_a_shared_bias_is(optimize):
    net = Net()
    constants = [net.constant([[2]]), net.constant([1])]
    layers = {operator: net.op("FULLY_CONNECTED", [net.input([1, 1]), *constants]) for operator in ("ADD", "MUL")}
    outputs = [net.binary(operator, layer, net.constant([3])) for operator, layer in layers.items()]
    assert operators(optimize(net.finish(*outputs))) == ["FULLY_CONNECTED", "FULLY_CONNECTED", "MUL"]


def test_a_fused_activation_blocks_folding(optimize):
    net = Net()
    y = net.binary("ADD", net.dense(net.input([1, 1]), [[-2]], [0], activation=RELU), net.constant([-1]))
    assert run(litert(optimize(net.finish(y))), [[[1]]])[0] == -1


@pytest.mark.parametrize(("pool", "expected"), [("MAX_POOL_2D", [0, -1]), ("AVERAGE_POOL_2D", [-0.5, -1.5])])
def test_zero_padding_before_a_pool_stays(optimize, pool, expected):
    net = Net()
    padded = net.op("PAD", [net.input([1, 1, 2, 1]), net.ints([[0, 0], [0, 0], [1, 0], [0, 0]])])
    written = optimize(net.finish(net.pool(pool, padded, (1, 2))))
    assert run(litert(written), [[[[[-1], [-2]]]]])[0].ravel().tolist() == expected


@pytest.mark.parametrize(
    ("cells", "signature", "folds"), [([0, 1], None, True), ([1, 1], None, False), ([0, 1], [1, -1, -1, 1], False)]
)
def test_padding_folds_only_where_it_equals_same(optimize, cells, signature, folds):
    net = Net()
    padded = net.op("PAD", [net.input([1, 4, 4, 1], signature=signature), net.ints([[0, 0], cells, cells, [0, 0]])])
    y = net.conv(padded, np.arange(9).reshape(1, 3, 3, 1), [0], padding=VALID, strideH=2, strideW=2)
    assert operators(optimize(net.finish(y))) == (["CONV_2D"] if folds else ["PAD", "CONV_2D"])


@pytest.mark.parametrize("reader", [None, "TANH"])
def test_a_value_in_the_middle_of_a_pattern_is_kept(optimize, reader):
    net = Net()
    middle = add_layer(net, "CONV_2D")
    written = optimize(net.finish(net.op("RELU", [middle]), net.op(reader, [middle]) if reader else middle))
    assert "RELU" in operators(written)


@pytest.mark.parametrize(("scale", "expected"), [(Scale(0.5, 3), ["ADD"]), (Scale(0.3, -128), ["ADD", "RELU6"])])
def test_an_integer_activation_fuses_only_if_it_does_not_rescale(optimize, scale, expected):
    net = Net()
    x = net.input([500], np.int8, Scale(0.11))
    y = net.op("RELU6", [net.binary("ADD", x, x, (np.int8, Scale(0.5, 3)))], (np.int8, scale))
    assert operators(optimize(net.finish(y))) == expected


def test_float16_weights_stay_float16(optimize):
    net = Net()
    weights = net.op("DEQUANTIZE", [net.constant(np.ones((2, 4)), np.float16)], (np.float32, None))
    y = net.op("RELU", [net.op("FULLY_CONNECTED", [net.input([1, 4]), weights, -1])])
    assert operators(optimize(net.finish(y))) == ["DEQUANTIZE", "FULLY_CONNECTED"]


def test_constants_fold_unless_the_file_would_grow(optimize):
    net = Net()
    small = net.op("TANH", [net.constant(np.arange(50))])
    large = net.binary("MUL", net.constant(np.arange(50).reshape(50, 1)), small)
    assert operators(optimize(net.finish(net.binary("ADD", net.input([50, 50]), large)))) == ["MUL", "ADD"]


def test_transposes_and_reshapes_that_cancel_are_removed(optimize):
    net = Net()
    y = net.op("TANH", [net.input([2, 3, 4])])
    net.op("LOGISTIC", [y])
    for axes in ([1, 2, 0], [1, 2, 0], [1, 2, 0]):
        y = net.op("TRANSPOSE", [y, net.ints(axes)])
    for shape in ([24], [4, 6], [2, 3, 4]):
        y = net.op("RESHAPE", [y, net.ints(shape)])
    written = optimize(net.finish(y))
    assert operators(written) == ["TANH"]
    assert len(parse(written).subgraphs[0].tensors) == 2


def test_a_reshape_that_only_seems_idle_stays_for_other_input_sizes(optimize):
    net = Net()
    y = net.op("RESHAPE", [net.op("TANH", [net.input([1, 4], signature=[-1, 4])]), net.ints([1, -1])])
    assert operators(optimize(net.finish(y))) == ["TANH", "RESHAPE"]


@pytest.mark.parametrize("seed", range(5 * DRAWS))
def test_a_random_network_gives_the_same_answers_with_passes_on_and_off(optimize, seed):
    model = draw_network(seed)
    inputs = random_inputs(model, np.random.default_rng(seed))
    expected = run(litert(model), inputs)
    assert_agree(run_hone(model, inputs), expected)
    assert_agree(run_hone(optimize(model), inputs), expected)
