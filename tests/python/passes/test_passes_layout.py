"""Transposes and reshapes that an importer leaves must cancel, and must never become more."""

import numpy as np
import pytest

import hone
from layout_graphs import NCHW, NHWC, Imported, LayoutDraw
from nets import Net, Scale, operators, parse, random_array
from operator_cases import F32, I8
from oracles import DRAWS, assert_agree, assert_sound_file, litert, run_resized
from tensor_graphs import draw_tensor_graph


@pytest.fixture
def optimize(tmp_path):
    """Returns the optimised file, once LiteRT gives the same answers for it, also with open axes resized."""

    def check(model, context=""):
        hone.convert(model, tmp_path / "optimised.tflite", check=False)
        written = (tmp_path / "optimised.tflite").read_bytes()
        assert_sound_file(written)
        ports = [(litert(file).get_input_details(), litert(file).get_output_details()) for file in (model, written)]
        assert len({tuple(port["name"] for port in inputs + outputs) for inputs, outputs in ports}) == 1
        rng = np.random.default_rng(0)
        for growth in (0, 2):
            shapes = [port["shape"] + growth * (port["shape_signature"] < 0) for port in ports[0][0]]
            inputs = [random_array(rng, shape, port["dtype"]) for shape, port in zip(shapes, ports[0][0], strict=True)]
            assert_agree(run_resized(written, inputs), run_resized(model, inputs), context=context)
        return written

    return check


def transposed_elements(content):
    """How many elements each TRANSPOSE moves."""
    tensors = hone.Interpreter(model_content=content).get_tensor_details()
    sizes = {tensor["index"]: np.prod(tensor["shape"]) for tensor in tensors}
    nodes = zip(operators(content), parse(content).subgraphs[0].operators, strict=True)
    return [sizes[node.outputs[0]] for name, node in nodes if name == "TRANSPOSE"]


def residual(net, x):
    x = net.block(x, 4)
    for _ in range(3):
        x = net.unary("RELU", net.join("ADD", x, net.layer(net.block(x, 6), 4)))
    return x


def squeeze_excite(net, x):
    x = net.block(x, 4)
    gate = net.layer(net.block(net.reduce("MEAN", x, list(range(2, len(net.shapes[x])))), 2), 4)
    return net.block(net.join("MUL", x, gate), 2)


def dense_block(net, x):
    x = net.block(x, 4, "RELU6")
    for _ in range(3):
        x = net.concat([x, net.layer(net.unary("RELU", net.by_channel("SUB", x)), 2)])
    return net.block(x, 2)


def shuffled(net, x):
    x = net.block(x, 8)
    for _ in range(3):
        kept, changed = net.split(x)
        x = net.shuffle(net.concat([kept, net.block(changed, 4)]))
    return net.block(x, 2)


def padded_and_sliced(net, x):
    y = net.op("MIRROR_PAD", [net.block(x, 4), net.ints([[0, 0], [0, 0], [1, 1], [2, 0]])], mode=0)
    y = net.op("SLICE", [y, net.ints([0, 1, 0, 1]), net.ints([-1, 2, -1, -1])])
    return net.block(net.made(net.op("TILE", [y, net.ints([1, 2, 1, 1])]), [1, 4, 7, 7]), 2)


def channel_softmax(net, x):
    swap = [0, 3, 2, 1]
    return net.transpose(net.unary("SOFTMAX", net.transpose(net.block(x, 4), swap), beta=1.0), swap)


@pytest.mark.parametrize("signature", [None, [-1, 3, 5, 6], [-1, 3, -1, -1]])
@pytest.mark.parametrize("body", [residual, squeeze_excite, dense_block, shuffled, padded_and_sliced, channel_softmax])
def test_a_network_keeps_transposes_only_at_its_ends(optimize, body, signature):
    if body is shuffled and signature and signature[2] < 0:
        signature = [-1, 3, 5, 6]
    net = Imported()
    names = operators(optimize(net.finish(body(net, net.image(1, 3, 5, 6, signature=signature)))))
    assert [index for index, name in enumerate(names) if name == "TRANSPOSE"] == [0, len(names) - 1]
    assert names.count("MUL") == (body is squeeze_excite)
    assert "RESHAPE" not in names


@pytest.mark.parametrize("body", [residual, squeeze_excite, shuffled])
def test_an_integer_network_loses_its_transposes_and_no_bit(optimize, body):
    net = Imported(dtype=I8)
    if body is shuffled:
        net.own_form = lambda: (I8, Scale(0.1, -3))
    assert operators(optimize(net.finish(body(net, net.image(1, 3, 5, 6))))).count("TRANSPOSE") == 2


@pytest.mark.parametrize("signature", [None, [-1, 3, 7], [-1, 3, -1]])
def test_batch_norms_fold_into_convolutions_of_a_sequence(optimize, signature):
    net = Imported()
    x = residual(net, net.image(1, 3, 7, signature=signature))
    names = operators(optimize(net.finish(net.block(net.join("MUL", x, net.unary("LOGISTIC", x)), 2))))
    assert names[2:-2] == ["CONV_2D", *["CONV_2D", "CONV_2D", "ADD"] * 3, "LOGISTIC", "MUL", "CONV_2D"]


@pytest.mark.parametrize("dtype", [F32, I8])
@pytest.mark.parametrize(("pools", "tail"), [(False, []), (True, ["MEAN"])])
def test_a_classifier_needs_no_transpose_before_its_last_layer(optimize, dtype, pools, tail):
    net = Imported(dtype=dtype)
    x = net.layer(net.image(1, 2, 2, 2, signature=[-1, 2, 2, 2]), 2)
    y = net.classify(net.reduce("MEAN", x, [2, 3]) if pools else x)
    assert operators(optimize(net.finish(y))) == ["TRANSPOSE", "CONV_2D", *tail, "FULLY_CONNECTED"]


def test_a_reduction_that_drops_an_axis_keeps_the_order_of_the_others(optimize):
    net = Imported()
    written = optimize(net.finish(net.reduce("MEAN", net.layer(net.image(1, 2, 3, 4), 2), [2], keeps=False)))
    assert operators(written) == ["TRANSPOSE", "CONV_2D", "MEAN", "TRANSPOSE"]
    assert litert(written).get_output_details()[0]["shape"].tolist() == [1, 2, 4]


def test_a_transpose_does_not_move_to_a_larger_tensor(optimize):
    net = Imported()
    y = net.op("TILE", [net.block(net.image(1, 2, 3, 4), 2), net.ints([1, 1, 2, 2])])
    assert operators(optimize(net.finish(y))) == ["TRANSPOSE", "CONV_2D", "TRANSPOSE", "TILE"]


def test_the_head_of_a_detector_needs_one_transpose(optimize):
    net = Imported()
    y = net.transpose(net.reshape(net.layer(net.image(1, 2, 4, 5), 6), 2, 3, 4, 5), [0, 1, 3, 4, 2])
    assert operators(optimize(net.finish(y))) == ["TRANSPOSE", "CONV_2D", "RESHAPE", "TRANSPOSE"]


def test_a_shape_keeps_neither_a_transpose_nor_a_batch_norm_alive(optimize):
    net = Imported()
    x = net.layer(net.image(1, 2, 3, 4, signature=[-1, 2, -1, -1]), 5)
    sizes = net.op("SHAPE", [x], (np.int32, None), outType=2)
    y = net.layer(net.unary("RELU", net.by_channel("MUL", x)), 2)
    names = operators(optimize(net.finish(y, sizes)))
    assert sorted(names) == ["CONV_2D", "CONV_2D", "GATHER", "SHAPE", "TRANSPOSE", "TRANSPOSE"]


def test_a_scale_for_each_channel_follows_its_axis(optimize):
    net, scales = Net(), [0.1, 0.2, 0.4]
    y = net.op("TRANSPOSE", [net.op("TANH", [net.input([1, 4, 5, 3])]), net.ints(NCHW)])
    y = net.op("QUANTIZE", [y], (I8, Scale(scales, axis=1)))
    net.graph.tensors[y].shape = [1, 3, 4, 5]
    y = net.op("DEQUANTIZE", [y], (F32, None))
    assert operators(optimize(net.finish(net.op("TRANSPOSE", [y, net.ints(NHWC)])))) == [
        "TANH",
        "QUANTIZE",
        "DEQUANTIZE",
    ]


def test_a_transpose_before_a_product_becomes_its_option(optimize):
    net = Imported()
    operands = [net.transpose(net.image(*shape), [0, 2, 1]) for shape in ([2, 3, 4], [2, 5, 3])]
    assert operators(optimize(net.finish(net.op("BATCH_MATMUL", operands, adjX=False)))) == ["BATCH_MATMUL"]


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("dtype", [F32, I8])
def test_random_imported_graphs_keep_their_answers_and_gain_no_transposes(optimize, dtype, is_open):
    for seed in range(2 * DRAWS):
        model = LayoutDraw(2 * seed + is_open, dtype).network(is_open)
        before, after = transposed_elements(model), transposed_elements(optimize(model, f"seed {seed}"))
        assert len(after) <= len(before), f"seed {seed}"
        assert sum(after) <= sum(before), f"seed {seed}"


@pytest.mark.parametrize("dtype", [F32, I8])
def test_random_tensor_graphs_keep_their_answers(optimize, dtype):
    for seed in range(2 * DRAWS):
        optimize(draw_tensor_graph(seed, dtype), f"seed {seed}")
