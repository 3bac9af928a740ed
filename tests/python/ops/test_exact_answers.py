"""Inputs at the edges of ordinary use, where a shortcut would give a wrong answer."""

import json

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import TensorProto

import hone
from commands import succeeded, write
from nets import SAME, VALID, Net
from onnx_nets import OnnxNet, run_onnx, to_tflite
from oracles import BACKENDS, assert_agree, litert, run, run_at_sizes, run_in_turn
from programs import Program


@pytest.mark.parametrize("marker", [1e3, 1e6, -3.4e38, np.inf, np.nan])
@pytest.mark.parametrize(("taps", "padding", "channels"), [(3, SAME, 64), (3, VALID, 70), (5, SAME, 48)])
def test_a_huge_input_spoils_no_output_that_does_not_depend_on_it(hone_cli, tmp_path, marker, taps, padding, channels):
    net, rng = Net(), np.random.default_rng(0)
    weights = rng.normal(0, 0.05, (62, taps, taps, channels))
    y = net.conv(net.input([1, 30, 33, channels]), weights, rng.normal(size=62), padding=padding)
    model = net.finish(net.op("TANH", [y]))
    assert "winograd" in succeeded(hone_cli("bench", write(tmp_path / "m.tflite", model), "--profile", "--runs=1"))
    x = rng.uniform(-1, 1, (1, 30, 33, channels))
    x[0, 20:] = 0
    for place in [(0, 0, 0), (9, 14, channels - 1), (14, 32, 17), (25, 7, 3), (29, 30, 5)]:
        x[(0, *place)] = marker
    # Its convolution clamps to the largest float, which TANH hides.
    expected = run(litert(model), [x])[0]
    answers = [run(hone.Interpreter(model_content=model, num_threads=threads), [x])[0] for threads in (1, 2)]
    is_number = ~np.isnan(answers[0]) | (not np.isnan(marker))
    assert is_number.mean() > 0.85
    np.testing.assert_allclose(answers[0][is_number], expected[is_number], atol=2e-4, equal_nan=False)
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("marker", [1e4, -3.4e38, np.inf, np.nan])
@pytest.mark.parametrize(("taps", "dilation"), [(3, 1), (5, 2), (7, 3), (11, 1)])
def test_a_huge_sample_spoils_only_the_windows_that_hold_it(hone_cli, tmp_path, taps, dilation, marker):
    """The signal is long enough for the next rows to be fetched ahead, and a part of it is silent."""
    rng, net, reach = np.random.default_rng(0), OnnxNet(), taps // 2 * dilation
    weights, bias = rng.normal(0, 0.1, (48, 40, taps)), rng.normal(size=48)
    model = net.model(net.Conv(net.input("x", [1, 40, 4000]), weights, bias, dilations=[dilation], pads=[reach] * 2))
    path = write(tmp_path / "m.onnx", model.SerializeToString())
    assert "winograd_1d" in succeeded(hone_cli("bench", path, "--profile", "--runs=1"))
    x = np.float32(rng.uniform(-1, 1, (1, 40, 4000)))
    x[0, :, 1000:1100] = 0
    x[0, :, 2000:2100] *= 1e-6
    places = np.array([0, 577, 1050, 1101, 3999])
    spoilt = x.copy()
    spoilt[0, [0, 39, 17, 5, 33], places] = marker
    is_clear = ~np.isin(np.arange(4000), places[:, None] + np.arange(-reach, reach + 1, dilation))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x[0], [(0, 0), (reach, reach)]), 2 * reach + 1, axis=1)
    expected = np.einsum("ctk,ock->ot", windows[..., ::dilation], weights) + bias[:, None]
    answers = [run(hone.Interpreter(path, num_threads=threads), [spoilt])[0][0] for threads in (1, 2)]
    np.testing.assert_allclose(answers[0][:, is_clear], expected[:, is_clear], atol=2e-5, equal_nan=False)
    assert not (np.abs(answers[0][:, ~is_clear]) < 10).all(axis=0).any()
    np.testing.assert_array_equal(*answers)


def extreme_bytes(rng, shape):
    return rng.integers(200, 256, shape).astype(np.uint8)


@pytest.mark.parametrize("depth", [256, 257, 4096, 11008, 70000])
@pytest.mark.parametrize("is_open", [False, True])
def test_matmul_integer_is_exact_at_any_depth(tmp_path, depth, is_open):
    rng, net = np.random.default_rng(0), OnnxNet()
    x, weights = extreme_bytes(rng, (3, depth)), extreme_bytes(rng, (depth, 5))
    zero = np.uint8(3 if depth < 30000 else 130)
    operands = [net.input("x", [3, "k" if is_open else depth], np.uint8)]
    operands.append(net.input("w", ["k", 5], np.uint8) if is_open else weights)
    model, inputs = net.model(net.MatMulInteger(*operands, zero, np.uint8(1))), [x, weights][: 1 + is_open]
    if is_open and depth > 65536:
        with pytest.raises(RuntimeError):
            run_onnx(model, *inputs)
        return
    expected = [((x.astype(int) - zero) @ (weights.astype(int) - 1)).astype(np.int32)]
    assert_agree(run_onnx(model, *inputs), expected)
    assert_agree(run_at_sizes(litert(to_tflite(model, tmp_path), "builtin"), inputs), expected)


@pytest.mark.parametrize("channels", [24, 400, 600])
def test_conv_integer_is_exact_at_any_depth(channels):
    rng, net = np.random.default_rng(0), OnnxNet()
    x, weights = extreme_bytes(rng, (1, channels, 18, 18)), extreme_bytes(rng, (64, channels, 3, 3))
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(float), (3, 3), (2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows, weights.astype(float), optimize=True).astype(np.int32)
    assert_agree(run_onnx(net.model(net.ConvInteger(net.input("x", x.shape, np.uint8), weights)), x), [expected])


def check_of(hone_cli, model, folder):
    onnx.save(model, folder / "m.onnx")
    report = json.loads(succeeded(hone_cli("convert", "m.onnx", "m.tflite", "--json", cwd=folder)))
    assert report["warnings"] == []
    return report["check"]


@pytest.mark.parametrize("element", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_a_model_of_16_bit_floats_is_checked(hone_cli, tmp_path, element):
    net = OnnxNet()
    x = net.input("x", [2, 8], onnx.helper.tensor_dtype_to_np_dtype(element))
    assert "drawn inputs" in check_of(hone_cli, net.model(net.Tanh(net.Add(x, x))), tmp_path)


@pytest.mark.parametrize("tokens", ["tokens", 1, 3])
def test_a_decoder_whose_mask_covers_its_cache_is_checked(hone_cli, tmp_path, tokens):
    net = OnnxNet()
    x = net.Gather(np.random.default_rng(0).normal(size=(9, 8)), net.input("ids", ["batch", tokens], np.int64))
    mask = net.Cast(net.input("mask", ["batch", "total"], np.int64), to=TensorProto.FLOAT)
    keys = net.Concat(net.input("past", ["batch", "past", 8]), x, axis=1)
    scores = net.MatMul(x, net.Transpose(net.Mul(keys, net.Unsqueeze(mask, np.array([2]))), perm=[0, 2, 1]))
    assert "drawn inputs" in check_of(hone_cli, net.model(net.MatMul(net.Softmax(scores), keys), keys), tmp_path)


@pytest.mark.parametrize("backend", BACKENDS)
def test_two_calls_of_a_graph_share_its_variable_tensors(backend):
    net = Program()
    cell = net.subgraph()
    x, state = cell.input([1, 1]), cell.tensor([1, 1])
    cell.graph.tensors[state].isVariable = True
    operands = [x, cell.constant([[1]]), cell.constant([[1]]), cell.constant([0]), state]
    cell.returns(*cell.node("RNN", operands, [cell.tensor([1, 1])], schema.RNNOptionsT(0)))
    which, value = net.input([1], np.bool_), net.input([1, 1])
    for _ in range(2):
        (value,) = net.node("IF", [which, value], [net.tensor([1, 1])], schema.IfOptionsT(cell.number, cell.number))
    interpreter = hone.Interpreter(model_content=net.finish(value), backend=backend)
    runs = [[[True], [[1]]], [[False], [[1]]], [[True], [[1]]]]
    for _ in range(2):
        assert np.ravel(run_in_turn(interpreter, runs)).tolist() == [2, 6, 14]
        interpreter.reset_all_variables()


@pytest.mark.parametrize("operator", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
def test_a_seeded_stream_goes_on_when_its_shape_changes(operator):
    def model(sizes):
        net = Program()
        return net.finish(*net.node(operator, [sizes(net)], [net.tensor([1])], schema.RandomOptionsT(3, 4)))

    given = model(lambda net: net.input([1], np.int32))
    runs = [[[8]], [[4]], [[12]], [[8]]]
    expected = run_in_turn(litert(given, "builtin"), runs)
    assert_agree(run_in_turn(hone.Interpreter(model_content=given), runs), expected)

    measured = model(lambda net: net.op("SHAPE", [net.input([1], signature=[-1])], (np.int32, None), outType=2))
    resized = hone.Interpreter(model_content=measured)
    assert_agree([run_at_sizes(resized, [np.zeros(sizes[0])])[0] for sizes in runs], expected)
