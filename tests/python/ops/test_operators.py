"""Every operator and type against LiteRT's reference kernels, over seeded random shapes, options and scales."""

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import elementwise_cases
import movement_cases
import operator_cases
import reduction_cases
from nets import operators, parse
from oracles import BACKENDS, DRAWS, assert_agree, litert, random_inputs, run, run_hone, run_onert, run_real

OPERATORS = (
    operator_cases.OPERATORS | elementwise_cases.OPERATORS | movement_cases.OPERATORS | reduction_cases.OPERATORS
)
CASES = [(name, dtype) for name, (_, dtypes) in OPERATORS.items() for dtype in dtypes]


def draw_case(name, dtype, seed):
    model, inputs = operator_cases.draw_node(OPERATORS[name][0], dtype, np.random.default_rng(seed))
    return model, inputs, run(litert(model), inputs)


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_backends_agree_with_litert(name, dtype):
    for seed in range(DRAWS):
        model, inputs, expected = draw_case(name, dtype, seed)
        for backend in BACKENDS:
            assert_agree(run_hone(model, inputs, backend), expected, context=f"seed {seed}, backend {backend}")


def with_integers_as_inputs(content):
    """The model with its plain INT32 constants as further inputs, and their values."""
    model, values = parse(content), []
    graph = model.subgraphs[0]
    for index, tensor in enumerate(graph.tensors):
        data = model.buffers[tensor.buffer].data
        if tensor.type == schema.TensorType.INT32 and data is not None and len(data) and not tensor.quantization:
            values.append(np.frombuffer(bytes(data), np.int32).reshape(tensor.shape))
            graph.inputs, tensor.buffer = [*graph.inputs, index], 0
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()), values


@pytest.mark.parametrize("name", OPERATORS)
def test_axes_and_sizes_may_arrive_as_data(name):
    for seed in range(DRAWS // 4):
        model, inputs, expected = draw_case(name, OPERATORS[name][1][0], seed)
        opened, values = with_integers_as_inputs(model)
        assert_agree(run_hone(opened, [*inputs, *values]), expected, context=f"seed {seed}")


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_written_operator_means_the_same(name, dtype, convert):
    for seed in range(DRAWS // (4 if dtype == OPERATORS[name][1][0] else 20)):
        model, inputs, expected = draw_case(name, dtype, seed)
        written = convert(model)
        assert_agree(run(litert(written), inputs), expected, context=f"seed {seed}, LiteRT")
        assert_agree(run_hone(written, inputs), expected, context=f"seed {seed}, Hone")


@pytest.mark.parametrize("name", ["DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "CONCATENATION", "PAD", "RESHAPE"])
def test_written_circle_means_the_same_in_onert(name, convert, tmp_path):
    for seed in range(DRAWS):
        model, inputs, expected = draw_case(name, "float32", seed)
        # Its PAD ends at rank 4.
        if name != "PAD" or expected[0].ndim <= 4:
            assert_agree(run_onert(convert(model, "--no-optimize", suffix=".circle"), inputs, tmp_path), expected)


QUANTIZABLE = """
    ABS BATCH_TO_SPACE_ND BROADCAST_TO DEPTH_TO_SPACE ELU EXP GATHER GATHER_ND GELU LEAKY_RELU
    MAXIMUM MINIMUM MIRROR_PAD PRELU REDUCE_MAX REDUCE_MIN RELU_0_TO_1 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
    REVERSE_V2 SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQUARED_DIFFERENCE SUM TILE UNPACK
"""


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("name", QUANTIZABLE.split())
def test_quantised_operator_stays_close_and_runs_alike_in_litert(name, dtype, quantize):
    cases = (draw_case(name, "float32", seed) for seed in range(100))
    model, inputs, expected = next(case for case in cases if len(case[1]) == 1 and case[1][0].size > 20)
    quantised = quantize(model, inputs[0][None], "--type", dtype)
    if dtype == "int8":
        assert "DEQUANTIZE" not in operators(quantised)
    for actual, wanted in zip(run_real(litert(quantised), inputs), expected, strict=True):
        assert np.abs(actual - wanted).mean() <= 0.03 * np.abs(wanted).max()
    integers = random_inputs(quantised, np.random.default_rng(0))
    assert_agree(run_hone(quantised, integers), run(litert(quantised), integers))
