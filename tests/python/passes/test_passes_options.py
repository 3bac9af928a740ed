"""Each option of ONE's `one-optimize` has its effect, and LiteRT gives the same answers afterwards."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import hone
import pattern_cases as cases
from commands import assert_error, succeeded
from nets import RELU, operators, parse
from oracles import assert_agree, litert, random_inputs, run, run_hone
from pattern_cases import F32, Value, model_of, norm, on, rounded, widened
from test_circle_operators import binary_codes, pack

CONV, DEPTHWISE, TRANSPOSED, DENSE = "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"
CELLS = np.int32([[0, 0], [1, 0], [0, 1], [0, 0]])


@pytest.fixture
def build(hone_cli, tmp_path):
    """Runs `one-optimize` with some lines of options, and returns the process."""

    def run_config(model, *lines):
        (tmp_path / "in.tflite").write_bytes(model)
        head = "[onecc]\none-optimize=True\n[one-optimize]\ninput_path=in.tflite\noutput_path=out.circle\n"
        (tmp_path / "build.cfg").write_text(
            head + "".join(f"{line}\n" if "=" in line else f"{line}=True\n" for line in lines)
        )
        return hone_cli("build", "-C", "build.cfg", cwd=tmp_path)

    return run_config


@pytest.fixture
def optimize(build, tmp_path):
    """Returns the .circle file, and the same as a .tflite file."""

    def run_options(model, *lines):
        succeeded(build(model, *lines))
        hone.convert(tmp_path / "out.circle", tmp_path / "out.tflite", optimize=False, check=False)
        return (tmp_path / "out.circle").read_bytes(), (tmp_path / "out.tflite").read_bytes()

    return run_options


def folded(build_constant):
    return lambda net: net.x(1) + build_constant(net)


def after(layer, formula):
    return lambda net: formula(net.layer(layer))


def inner(*shape, then):
    """Between two nodes that no pass touches."""
    return on(*shape, then=lambda x: then(x("SIN"))("COS"))


def batch_norm(x):
    return x * [2, 0.5, 3] + [1, -2, 0.25]


def in_nchw(formula):
    return inner(1, 2, 4, 3, then=lambda x: formula(x.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1))


def parts(x):
    x("SPLIT_V", np.int32([2, -1]), np.int32(1), numSplits=2)
    return x.net.results(F32)


def pool_of_relu(net):
    return Value(net, net.pool("MAX_POOL_2D", net.x(1, 4, 4, 1)("RELU")("PADV2", CELLS, -1e30).tensor, (2, 2)))


def sparse_constant(net):
    """A diagonal matrix of two rows."""
    values = net.fixed([3, 5])
    segments, indices = schema.Int32VectorT([0, 1, 2]), schema.Int32VectorT([0, 1])
    levels = [schema.DimensionMetadataT(0, 2), schema.DimensionMetadataT(1, 0, 1, segments, 1, indices)]
    net.graph.tensors[values.tensor].shape = [2, 2]
    net.graph.tensors[values.tensor].sparsity = schema.SparsityParametersT([0, 1], None, levels)
    return values("DENSIFY")


def guarded_gather(net):
    indices = net.x(5, dtype=np.int32)("FLOOR_MOD", np.int32(4))
    return net.x(4)("GATHER", (indices + np.int32(4))("FLOOR_MOD", np.int32(4)), axis=0)


def sibling_layers(x):
    return x.net.layer(DENSE, x) + x.net.layer(DENSE, x)


ALL = [np.int32([0, 0]), np.int32([1, 3]), np.int32([1, 1])]

# The option, a graph, and the operators that are left.
SAME_ANSWERS = [
    ("O1", lambda net: batch_norm(net.layer())("MINIMUM", 6)("MAXIMUM", 0), CONV),
    ("common_subexpression_elimination", on(3, then=lambda x: x("SIN") * x("SIN")), "SIN MUL"),
    ("convert_nchw_to_nhwc", in_nchw(lambda x: x("PAD", CELLS) * np.ones([4, 1, 1])), "SIN PAD MUL COS"),
    ("decompose_hardswish", on(40, then=lambda x: x("HARD_SWISH")), "ADD RELU6 MUL MUL"),
    ("decompose_softmax", on(2, 5, then=lambda x: x("SOFTMAX", beta=0.5)), "REDUCE_MAX SUB MUL EXP SUM DIV"),
    ("fold_cast", folded(lambda net: net.fixed([1, 2], np.int32)("CAST", form=F32)), "ADD"),
    ("fold_densify", folded(sparse_constant), "ADD"),
    ("fold_dequantize", folded(lambda net: widened(net.fixed([1, 2], np.float16))), "ADD"),
    ("fold_dwconv", folded(lambda net: net.layer(DEPTHWISE, net.fixed(net.draw(1, 4, 4, 3)))), "ADD"),
    ("fold_fully_connected", folded(lambda net: net.layer(DENSE, net.fixed(net.draw(2, 3)))), "ADD"),
    ("fold_gather", folded(lambda net: net.fixed([1, 2])("GATHER", np.int32([1, 1, 0]), axis=0)), "ADD"),
    ("fold_mul", folded(lambda net: net.fixed([1, 2]) * 3), "ADD"),
    ("fold_reshape", folded(lambda net: net.fixed([1, 2]).reshape(2, 1)), "ADD"),
    ("fold_shape", lambda net: net.x(6)("RESHAPE", net.x(2, 3)("SHAPE", form=(np.int32, None), outType=2)), "RESHAPE"),
    (
        "fold_sparse_to_dense",
        folded(lambda net: net.apply("SPARSE_TO_DENSE", np.int32([1]), np.int32([3]), [5], 1, form=F32)),
        "ADD",
    ),
    ("fold_squeeze", folded(lambda net: net.fixed([[1, 2]])("SQUEEZE", squeezeDims=[0])), "ADD"),
    ("forward_reshape_to_unaryop", on(6, then=lambda x: x.reshape(2, 3)("SIN")), "SIN RESHAPE"),
    ("forward_transpose_op", on(2, 3, then=lambda x: x.transpose(1, 0) * [1, 2]), "MUL TRANSPOSE"),
    ("fuse_activation_function", after(CONV, lambda y: y("RELU6")), CONV),
    ("fuse_add_to_fullyconnected_bias", lambda net: net.layer(DENSE, net.x(2, 3) + np.arange(3.0)), DENSE),
    ("fuse_add_with_conv", after(CONV, lambda y: y + np.arange(3.0)), CONV),
    ("fuse_add_with_fully_connected", after(DENSE, lambda y: y + np.arange(3.0)), DENSE),
    ("fuse_add_with_tconv", after(TRANSPOSED, lambda y: y + np.arange(3.0)), TRANSPOSED),
    ("fuse_batchnorm_with_conv", after(CONV, batch_norm), CONV),
    ("fuse_batchnorm_with_dwconv", after(DEPTHWISE, batch_norm), DEPTHWISE),
    ("fuse_batchnorm_with_tconv", after(TRANSPOSED, batch_norm), TRANSPOSED),
    ("fuse_gelu", on(40, then=cases.tanh_gelu), "GELU"),
    ("fuse_horizontal_fc_layers", on(2, 3, then=sibling_layers), DENSE),
    ("fuse_instnorm", on(1, 4, 4, 3, then=lambda x: cases.norm_by_moments(x, [1, 2], [3])), "INSTANCE_NORM RELU"),
    ("fuse_mean_with_mean", on(2, 3, 4, 5, then=lambda x: x.reduce([1], keeps=False).reduce([1], keeps=False)), "MEAN"),
    ("fuse_mul_to_fullyconnected_weights", lambda net: net.layer(DENSE, net.x(2, 3) * [1, 2, 3]), DENSE),
    ("fuse_mul_with_conv", after(CONV, lambda y: y * [1, 2, 3]), CONV),
    ("fuse_mul_with_div", on(3, then=lambda x: 2 / (x * 3) * 5), "DIV"),
    ("fuse_mul_with_fullyconnected", after(DENSE, lambda y: y * [1, 2, 3]), DENSE),
    ("fuse_preactivation_batchnorm", lambda net: net.layer(x=batch_norm(net.x(1, 4, 4, 3))("RELU")), f"ADD {CONV}"),
    ("fuse_prelu", on(1, 4, 4, 3, then=cases.prelu), "PRELU"),
    ("fuse_rmsnorm", on(2, 6, then=lambda x: norm(x, [1], [6], centres=False)), "RMS_NORM"),
    ("fuse_rope", on(1, 2, 3, 4, then=cases.rotary), "ROPE"),
    ("fuse_rsqrt", on(3, then=lambda x: 1 / x("EXP")("SQRT")), "EXP RSQRT"),
    (
        "fuse_slice_with_tconv",
        after(TRANSPOSED, lambda y: y("SLICE", np.int32([0, 1, 0, 0]), np.int32([1, 7, 8, 3]))),
        TRANSPOSED,
    ),
    (
        "fuse_transpose_with_mean",
        on(2, 3, 4, 5, then=lambda x: x.transpose(0, 2, 3, 1).reduce([1, 2], keeps=False)),
        "MEAN",
    ),
    ("remove_gather_guard", guarded_gather, "FLOOR_MOD GATHER"),
    ("remove_redundant_reshape", on(6, then=lambda x: x.reshape(2, 3).reshape(3, 2)), "RESHAPE"),
    ("remove_redundant_transpose", in_nchw(lambda x: x), "SIN COS"),
    ("remove_unnecessary_add", inner(3, then=lambda x: x + 0), "SIN COS"),
    ("remove_unnecessary_cast", inner(3, then=lambda x: x("CAST")), "SIN COS"),
    ("remove_unnecessary_div", inner(3, then=lambda x: x / 1), "SIN COS"),
    ("remove_unnecessary_mul", inner(3, then=lambda x: x * 1), "SIN COS"),
    ("remove_unnecessary_reshape", inner(3, then=lambda x: x.reshape(3)), "SIN COS"),
    ("remove_unnecessary_slice", inner(1, 3, then=lambda x: x("SLICE", *ALL[:2])), "SIN COS"),
    (
        "remove_unnecessary_split",
        inner(3, then=lambda x: x.net.apply("SPLIT", np.int32(0), x, form=F32, numSplits=1)),
        "SIN COS",
    ),
    ("remove_unnecessary_strided_slice", inner(1, 3, then=lambda x: x("STRIDED_SLICE", *ALL, endMask=0)), "SIN COS"),
    (
        "remove_unnecessary_transpose",
        on(2, 3, 4, 5, then=lambda x: x.transpose(0, 3, 1, 2).reshape(2, 5, 12).transpose(0, 2, 1)),
        "RESHAPE",
    ),
    ("replace_cw_mul_add_with_depthwise_conv", on(1, 4, 4, 3, then=batch_norm), DEPTHWISE),
    (
        "replace_non_const_fc_with_batch_matmul",
        lambda net: net.x(2, 3)(DENSE, net.x(2, 3), [1, 2], fusedActivationFunction=RELU),
        "BATCH_MATMUL ADD RELU",
    ),
    ("replace_sub_with_add", on(3, then=lambda x: x - [1, 2, 3]), "ADD"),
    ("substitute_expand_dims_to_reshape", on(3, then=lambda x: x("EXPAND_DIMS", np.int32(0))), "RESHAPE"),
    ("substitute_pack_to_reshape", on(3, then=lambda x: x("PACK", valuesCount=1, axis=1)), "RESHAPE"),
    ("substitute_padv2_to_pad", on(1, 2, 2, 1, then=lambda x: x("PADV2", CELLS, 0)), "PAD"),
    ("substitute_padv2_to_pad", pool_of_relu, "RELU PAD MAX_POOL_2D"),
    ("substitute_splitv_to_split", on(1, 4, then=parts), "SPLIT"),
    ("substitute_squeeze_to_reshape", on(1, 3, then=lambda x: x("SQUEEZE", squeezeDims=[0])), "RESHAPE"),
    (
        "substitute_strided_slice_to_reshape",
        on(1, 3, then=lambda x: x("STRIDED_SLICE", *ALL, shrinkAxisMask=1)),
        "RESHAPE",
    ),
    ("substitute_transpose_to_reshape", on(1, 3, then=lambda x: x.transpose(1, 0)), "RESHAPE"),
    ("transform_min_max_to_relu6", on(40, then=lambda x: (x * 3)("MINIMUM", 6)("MAXIMUM", 0)), "MUL RELU6"),
    ("transform_min_relu_to_relu6", on(40, then=lambda x: (x * 3)("MINIMUM", 6)("RELU")), "MUL RELU6"),
    ("transform_sqrt_div_to_rsqrt_mul", on(3, then=lambda x: x / x("EXP")("SQRT")), "EXP RSQRT MUL"),
]


@pytest.mark.parametrize(("option", "graph", "expected"), SAME_ANSWERS, ids=[row[0] for row in SAME_ANSWERS])
def test_an_option_has_its_effect_and_keeps_the_answers(optimize, option, graph, expected):
    model = model_of(graph)
    circle, lowered = optimize(model, option)
    assert operators(circle) == expected.split() != operators(model)
    inputs = random_inputs(model, np.random.default_rng(0))
    assert_agree(run(litert(lowered), inputs), run(litert(model), inputs))


@pytest.mark.parametrize(("line", "expected"), [("", [CONV]), ("fuse_activation_function=False", [CONV, "RELU"])])
def test_a_config_includes_the_group_but_for_what_it_switches_off(build, tmp_path, line, expected):
    model = model_of(lambda net: batch_norm(net.layer())("RELU"))
    succeeded(build(model, line or "fuse_bcq", "[onecc]\ninclude=O1"))
    assert operators((tmp_path / "out.circle").read_bytes()) == expected
    assert_error(build(model, "[onecc]\ninclude=O2"), "there is no group of options 'O2'")


def twice_rounded(x):
    return widened(rounded(widened(rounded(x, np.int16, 0.001))))


def gelu_of_two_layers(net, erf):
    x, weights, bias = net.x(2, 3), net.draw(4, 3), net.draw(4)
    gate = x(DENSE, weights * 0.5**0.5, bias * 0.5**0.5).custom("Erf") + 1 if erf else None
    y = x(DENSE, weights, bias)
    return (y * gate if erf else y("GELU") * 2)(DENSE, net.draw(2, 4), None)


def custom_parts(x):
    x.custom("SplitV", np.int64([2, 2]), np.int32(1), shape=[1, 2], num_split=2)
    return x.net.results(F32)


# The option, a graph, and one that LiteRT runs, which it must become.
NEW_ANSWERS = [
    ("fold_add_v2", folded(lambda net: net.fixed([1, 2]).custom("AddV2", 3, shape=[2])), folded(lambda net: [4, 5])),
    (
        "make_batchnorm_gamma_positive",
        on(1, 2, 2, 2, then=lambda x: x * [2, -3] + [1, 1]),
        on(1, 2, 2, 2, then=lambda x: x * [2, 1e-10] + [1, 1]),
    ),
    (
        "remove_fakequant",
        inner(9, then=lambda x: x("FAKE_QUANT", min=0.0, max=1.0, numBits=2)),
        inner(9, then=lambda x: x),
    ),
    ("remove_qdq_for_mpo", inner(9, then=twice_rounded), inner(9, then=lambda x: widened(rounded(x, np.int16, 0.001)))),
    ("remove_quantdequant", inner(9, then=twice_rounded), inner(9, then=lambda x: x)),
    ("remove_redundant_quantize", on(9, then=lambda x: rounded(rounded(x, step=0.7))), on(9, then=rounded)),
    ("replace_with_fc_gelu_fc", lambda net: gelu_of_two_layers(net, True), lambda net: gelu_of_two_layers(net, False)),
    (
        "resolve_customop_add",
        lambda net: net.x(2, 3).custom(
            "AddV2", net.x(3).custom("BroadcastTo", np.int32([2, 3]), shape=[2, 3]), shape=[2, 3]
        ),
        lambda net: net.x(2, 3) + net.x(3),
    ),
    (
        "resolve_customop_batchmatmul",
        on(2, 2, 3, then=lambda x: x.custom("BatchMatMulV2", x, shape=[2, 2, 2], adj_y=True)),
        on(2, 2, 3, then=lambda x: x("BATCH_MATMUL", x, adjY=True)),
    ),
    (
        "resolve_customop_matmul",
        on(2, 3, then=lambda x: x.custom("MatMul", x.net.draw(3, 4), shape=[2, 4])),
        on(2, 3, then=lambda x: x(DENSE, x.net.draw(3, 4).T, None)),
    ),
    ("resolve_customop_splitv", on(1, 4, then=custom_parts), on(1, 4, then=parts)),
    (
        "resolve_former_customop",
        on(3, then=lambda x: x.custom("BroadcastTo", np.int32([2, 3]), shape=[2, 3])),
        on(3, then=lambda x: x("BROADCAST_TO", np.int32([2, 3]))),
    ),
    (
        "nchw_to_nhwc_input_shape",
        on(1, 2, 3, 4, then=lambda x: -x),
        on(1, 3, 4, 2, then=lambda x: -x.transpose(0, 3, 1, 2)),
    ),
    (
        "nchw_to_nhwc_output_shape",
        on(1, 2, 3, 4, then=lambda x: -x),
        on(1, 2, 3, 4, then=lambda x: (-x).transpose(0, 2, 3, 1)),
    ),
]


@pytest.mark.parametrize(("option", "graph", "wanted"), NEW_ANSWERS, ids=[row[0] for row in NEW_ANSWERS])
def test_an_option_gives_the_graph_that_it_promises(optimize, option, graph, wanted):
    circle, lowered = optimize(model_of(graph), option)
    oracle = model_of(wanted)
    assert operators(circle) == [name for name in operators(oracle) if "gelu" not in option or name != "MUL"]
    inputs = random_inputs(oracle, np.random.default_rng(0))
    assert_agree(run(litert(lowered), inputs), run(litert(oracle), inputs))


def checked(optimize, graph, option):
    """The main graph of the .circle file, once Hone and LiteRT give the original's answers."""
    model = model_of(graph)
    circle, lowered = optimize(model, option)
    inputs = random_inputs(model, np.random.default_rng(0))
    expected = run(litert(model), inputs)
    assert_agree(run(litert(lowered), inputs), expected)
    assert_agree(run_hone(circle, inputs), expected)
    return parse(circle), parse(circle).subgraphs[0]


def test_canonicalize_narrows_paddings(optimize):
    _, graph = checked(optimize, on(2, then=lambda x: x("PAD", np.int64([[1, 2]]))), "canonicalize")
    assert graph.tensors[graph.operators[0].inputs[1]].type == 2


def test_expand_broadcast_const(optimize):
    _, graph = checked(optimize, on(2, 3, then=lambda x: x * [[1], [2]]), "expand_broadcast_const")
    assert list(graph.tensors[graph.operators[0].inputs[1]].shape) == [2, 3]


def test_remove_duplicate_const(optimize):
    _, graph = checked(optimize, on(2, then=lambda x: x * [1, 2] + [1, 2] - [1, 3]), "remove_duplicate_const")
    assert len({node.inputs[1] for node in graph.operators}) == 2


def test_dynamic_batch_to_single_batch(optimize):
    circle, _ = optimize(model_of(on(-1, 3, then=lambda x: -x)), "dynamic_batch_to_single_batch")
    assert [(list(tensor.shape), tensor.shapeSignature) for tensor in parse(circle).subgraphs[0].tensors] == [
        ([1, 3], None)
    ] * 2


def test_shuffle_weight_to_16x1float32(optimize):
    weights = np.arange(96, dtype=np.float32).reshape(32, 3)
    model, graph = checked(
        optimize, on(2, 3, then=lambda x: x(DENSE, weights, None, keepNumDims=False)), "shuffle_weight_to_16x1float32"
    )
    assert graph.operators[0].builtinOptions.weightsFormat == 127
    stored = model.buffers[graph.tensors[graph.operators[0].inputs[1]].buffer].data.view(np.float32)
    np.testing.assert_array_equal(stored, weights.reshape(2, 16, 3).transpose(0, 2, 1).ravel())


def test_unroll_unidirseqlstm(optimize):
    model, graph = checked(optimize, cases.lstm, "unroll_unidirseqlstm")
    assert 44 not in [code.builtinCode for code in model.operatorCodes]
    assert not any(tensor.isVariable for tensor in graph.tensors)


def test_generate_profile_data_says_which_nodes_were_fused(optimize):
    model = model_of(lambda net: batch_norm(net.layer())("SIN"))
    written = parse(optimize(model, "generate_profile_data", "fuse_batchnorm_with_conv")[0])
    tables = {entry.name: written.buffers[entry.buffer].data.tobytes() for entry in written.metadata}
    assert struct.unpack("<9I", tables[b"ONE_op_table"]) == (2, 0, 3, 0, 1, 2, 1, 1, 3)
    assert tables[b"ONE_source_table"].startswith(struct.pack("<3I", 4, 0, 3) + b"t3\0")


def test_change_outputs_cuts_the_graph_at_named_tensors(optimize, build):
    model = model_of(on(3, then=lambda x: x("SIN")("COS")("EXP")))
    _, lowered = optimize(model, "change_outputs=t2, t1")
    x = np.float32([1, 2, 3])
    assert operators(lowered) == ["SIN", "COS"]
    assert_agree(run(litert(lowered), [x]), [np.cos(np.sin(x)), np.sin(x)])
    assert_error(build(model, "change_outputs=t9"), "no node writes a tensor 't9'")


def test_resolve_customop_max_pool_with_argmax(optimize):
    def pool(x):
        x.custom("MaxPoolWithArgmax", shape=[2, 2, 3, 2], ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="SAME")
        return x.net.results((np.int64, None))

    _, lowered = optimize(model_of(on(2, 4, 5, 2, then=pool)), "resolve_customop_max_pool_with_argmax")
    x = np.random.default_rng(0).normal(size=[2, 4, 5, 2]).astype(np.float32)
    values, places = run(litert(lowered), [x])
    padded = np.pad(x, [(0, 0), (0, 1), (1, 1), (0, 0)], constant_values=-np.inf)
    expected = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2].max((4, 5))
    np.testing.assert_array_equal(values, expected)
    np.testing.assert_array_equal(
        np.take_along_axis(x.reshape(2, -1), places.reshape(2, -1), 1), expected.reshape(2, -1)
    )


@pytest.mark.parametrize("is_upright", [True, False])
@pytest.mark.parametrize("is_inverted", [False, True])
def test_fuse_bcq_copies_the_codes_and_runs_those_that_give_the_weights(
    optimize, one, tmp_path, is_upright, is_inverted
):
    rng = np.random.default_rng(0)
    scales, signs, clusters, matrix = binary_codes(rng, 40)
    near = matrix + rng.normal(0, 0.01, matrix.shape)
    packed = pack(signs ^ is_inverted)
    stated, bias = near if is_upright else near.T, rng.normal(size=len(matrix))

    def graph(net):
        y = net.x(2, 3, 40)(DENSE, near, bias, keepNumDims=True)
        rows = net.fixed(stated)("GATHER", net.x(2, 2, dtype=np.int32), axis=0)
        integers = [packed, 3, clusters[:, 1], clusters[:, 0]]
        bundle = [net.fixed(is_upright, bool), net.fixed(scales), *(net.fixed(part, np.int32) for part in integers)]
        return [net.fixed([-1999999973, 1, 2, 7, 1999999973], np.int32), y, rows, *bundle, net.fixed(stated)]

    inputs = [rng.normal(size=[2, 3, 40]), np.int32([[0, 5], [2, 1]])]
    (tmp_path / "coded.tflite").write_bytes(model_of(graph))
    assert one("one-optimize -i coded.tflite -o coded.circle --fuse_bcq").returncode == 0
    assert np.int32(packed).tobytes() in (tmp_path / "coded.circle").read_bytes()
    if is_inverted:
        with pytest.raises(RuntimeError, match="not packed as Hone reads them"):
            run_hone((tmp_path / "coded.circle").read_bytes(), inputs)
        assert "not packed" in one("one-optimize -i coded.tflite -o plain.tflite --fuse_bcq").stderr
        return
    circle, lowered = optimize(model_of(graph), "fuse_bcq")
    assert {"BCQ_FULLY_CONNECTED", "BCQ_GATHER"} <= set(operators(circle))
    assert len(circle) < len(model_of(graph)) - matrix.size * 4
    expected = [np.float32(inputs[0] @ matrix.T + bias), np.float32(matrix if is_upright else matrix.T)[inputs[1]]]
    assert_agree(run_hone(circle, inputs), expected)
    assert_agree(run(litert(lowered), inputs), expected)


def test_every_option_is_tested_and_documented():
    root = Path(__file__).parents[3]
    options = re.findall(r'\{"(\w+)",', (root / "src/passes/one_compat/one_options.cc").read_text())
    assert len(options) > 80
    assert [name for name in options if f'"{name}"' not in Path(__file__).read_text()] == []
    assert [name for name in options if f"`{name}`" not in (root / "docs/optimizer.md").read_text()] == []
