"""One interpreter through many shapes, beside ONNX Runtime."""

import subprocess
import sys

import numpy as np
import pytest

import hone
from onnx_nets import OnnxNet, open_session
from oracles import MODEL_TOLERANCE, assert_agree, run_at_sizes

HEADS, KEY_HEADS, DEPTH = 4, 2, 8
WIDTH = HEADS * DEPTH


def decoder(layers=3, selects=False):
    """Grouped attention over a cache, with rotary positions. The layers are twins, but for the last one's scale."""
    net, rng = OnnxNet(), np.random.default_rng(0)
    x = net.input("x", ["batch", "tokens", WIDTH])
    mask = net.input("mask", ["mask_batch", 1, "rows", "total"], np.bool_)
    turn = net.input("turn", [1, 1, "tokens", DEPTH])
    presents = []

    def dense(value, inputs, outputs):
        return net.MatMul(value, rng.normal(0, inputs**-0.5, (inputs, outputs)))

    def heads(value, count):
        return net.Transpose(net.Reshape(dense(value, WIDTH, count * DEPTH), [0, 0, count, DEPTH]), perm=[0, 2, 1, 3])

    def rotated(value):
        low, high = net.Split(value, axis=3, num_outputs=2, outputs=2)
        return net.Add(value, net.Mul(net.Concat(net.Neg(high), low, axis=3), turn))

    def cached(name, value):
        past = net.input(f"past_{name}", ["batch", KEY_HEADS, "past", DEPTH])
        presents.append(net.Concat(past, value, axis=2, outputs=[f"present_{name}"]))
        repeated = net.Expand(net.Unsqueeze(presents[-1], [2]), [1, 1, HEADS // KEY_HEADS, 1, 1])
        return net.Reshape(repeated, net.Concat(net.Shape(x, end=1), [HEADS, -1, DEPTH], axis=0))

    for layer in range(layers):
        normal = net.LayerNormalization(x, rng.normal(1, 0.1, WIDTH), rng.normal(0, 0.1, WIDTH))
        keys = cached(f"key{layer}", rotated(heads(normal, KEY_HEADS)))
        values = cached(f"value{layer}", heads(normal, KEY_HEADS))
        scores = net.MatMul(rotated(heads(normal, HEADS)), net.Transpose(keys, perm=[0, 1, 3, 2]))
        scores = net.Mul(scores, 0.9 if layer == layers - 1 else 0.3)
        scores = net.Where(mask, scores, -1e4) if selects else net.Add(scores, net.Where(mask, 0.0, -1e4))
        mixed = net.Transpose(net.MatMul(net.Softmax(scores), values), perm=[0, 2, 1, 3])
        x = net.Add(x, dense(net.Reshape(mixed, [0, 0, WIDTH]), WIDTH, WIDTH))
    return net.model(x, *presents)


def decoder_inputs(rng, batch, tokens, past, caches=6):
    mask = rng.random((rng.choice([1, batch]), 1, rng.choice([1, tokens]), past + tokens)) < 0.8
    mask[..., -1] = True
    shapes = [(batch, tokens, WIDTH), (1, 1, tokens, DEPTH), *[(batch, KEY_HEADS, past, DEPTH)] * caches]
    x, *others = (np.float32(rng.normal(size=shape)) for shape in shapes)
    return [x, mask, *others]


def assert_follows(model, feeds, **options):
    content = model.SerializeToString()
    interpreter, session = hone.Interpreter(model_content=content, **options), open_session(content)
    for inputs in feeds:
        expected = session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})
        assert_agree(run_at_sizes(interpreter, inputs), expected, MODEL_TOLERANCE, [np.shape(x) for x in inputs])


@pytest.mark.parametrize("options", [{}, {"num_threads": 3}, {"backend": "reference"}, {"backend": "cpu,reference"}])
@pytest.mark.parametrize("selects", [False, True])
@pytest.mark.parametrize("first", [(1, 1, 0), (2, 5, 3)])
def test_a_decoder_takes_any_shape_after_any_other(first, selects, options):
    rng = np.random.default_rng(0)
    sizes = [
        first,
        *zip(*(rng.choice(some, 40) for some in ([1, 1, 2, 3], [1, 1, 2, 8, 30], [0, 1, 8, 9])), strict=True),
    ]
    assert_follows(decoder(selects=selects), [decoder_inputs(rng, *size) for size in sizes], **options)


def test_a_list_of_backends_chooses_the_kernels_that_its_first_would_alone():
    """Kernels round differently, and another one would pack the weights a second time."""
    net, rng = OnnxNet(), np.random.default_rng(0)
    content = net.model(net.MatMul(net.input("x", [1, "tokens", 256]), rng.normal(size=(256, 192)))).SerializeToString()
    alone, listed = (hone.Interpreter(model_content=content, backend=names) for names in ("cpu", "cpu,reference"))
    for tokens in (1, 2, 40):
        inputs = [np.float32(rng.normal(size=(1, tokens, 256)))]
        np.testing.assert_array_equal(run_at_sizes(listed, inputs), run_at_sizes(alone, inputs))


def test_operands_may_be_broadcast_in_one_run_and_whole_in_the_next():
    net, rng = OnnxNet(), np.random.default_rng(0)
    a, b = (net.input(name, [f"{name}{axis}" for axis in range(3)]) for name in "ab")
    model = net.model(net.Relu(net.Sub(net.Div(net.Exp(a), net.Sigmoid(b)), b)))
    shapes = [np.where(rng.random((2, 3)) < 0.4, 1, rng.choice([2, 5, 19], 3)) for _ in range(60)]
    assert_follows(model, [[np.float32(rng.normal(size=shape)) for shape in pair] for pair in shapes])


def test_a_norm_over_time_follows_the_length():
    net, rng = OnnxNet(), np.random.default_rng(0)
    x = net.input("x", [1, 3, "time"])
    centred = net.Sub(x, net.ReduceMean(x, [2]))
    model = net.model(net.Div(centred, net.Sqrt(net.Add(net.ReduceMean(net.Mul(centred, centred), [2]), 1e-3))))
    assert_follows(model, [[np.float32(rng.normal(size=(1, 3, time)))] for time in (1, 40, 7, 1, 3)])


def vocoder():
    """The data says how long the signal is; it is then upsampled and filtered."""
    net, rng = OnnxNet(), np.random.default_rng(0)
    x, durations = net.input("x", [1, 8, "frames"]), net.input("durations", ["frames"], np.int64)
    positions = net.Range(0, net.ReduceSum(durations, keepdims=0), 1)
    signal = net.Gather(x, net.Mod(positions, net.Shape(durations)), axis=2)
    signal = net.ConvTranspose(signal, rng.normal(0, 0.2, (8, 12, 8)), strides=[4], pads=[2, 2])
    filtered = net.Conv(net.LeakyRelu(signal), rng.normal(0, 0.2, (12, 12, 5)), dilations=[3], pads=[6, 6])
    return net.model(net.Add(signal, filtered))


@pytest.mark.parametrize("threads", [1, 3])
def test_sizes_that_depend_on_data_are_followed_in_the_middle_of_a_run(threads):
    rng = np.random.default_rng(0)
    frames = (1, 9, 9, 9, 150, 2)
    feeds = [[np.float32(rng.normal(size=(1, 8, count))), rng.integers(1, 5, count)] for count in frames]
    assert_follows(vocoder(), feeds, num_threads=threads)


def test_called_graphs_follow_the_shapes_of_their_caller():
    net, taken, other = OnnxNet(), OnnxNet(prefix="a"), OnnxNet(prefix="b")
    x, condition = net.input("x", ["rows", 4]), net.input("condition", [], np.bool_)
    branches = {"then_branch": taken.graph(taken.Concat(x, x, axis=0)), "else_branch": other.graph(other.Exp(x))}
    model, rng = net.model(net.Neg(net.If(condition, **branches))), np.random.default_rng(0)
    feeds = [[np.float32(rng.normal(size=(rng.integers(0, 4), 4))), np.array(rng.random() < 0.5)] for _ in range(30)]
    assert_follows(model, feeds)


def test_after_a_resize_the_inputs_are_zero_and_old_views_keep_their_values():
    net = OnnxNet()
    interpreter = hone.Interpreter(model_content=net.model(net.Neg(net.input("x", ["size"]))).SerializeToString())
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]
    for holds_views in (True, False):
        run_at_sizes(interpreter, [np.float32([1, 2, 3])])
        views = [interpreter.tensor(index)() for index in (source, result) if holds_views]
        interpreter.resize_tensor_input(source, [2])
        interpreter.allocate_tensors()
        interpreter.invoke()
        assert interpreter.get_tensor(result).tolist() == [0, 0]
        assert [view.tolist() for view in views] == [[1, 2, 3], [-1, -2, -3]][: len(views)]


def test_a_shape_that_is_refused_leaves_the_last_one_running():
    rng = np.random.default_rng(0)
    interpreter = hone.Interpreter(model_content=decoder().SerializeToString())
    inputs = decoder_inputs(rng, 1, 3, 4)
    expected = run_at_sizes(interpreter, inputs)
    wrong = decoder_inputs(rng, 1, 5, 2)
    wrong[-1] = inputs[-1]
    with pytest.raises(RuntimeError, match="node"):
        run_at_sizes(interpreter, wrong)
    interpreter.invoke()
    assert_agree([interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()], expected, 0)


MANY_SHAPES = """
import re, sys, numpy as np, hone
interpreter = hone.Interpreter(model_path=sys.argv[1])
for length in eval(sys.argv[2]):
    interpreter.resize_tensor_input(0, [1, length, 64])
    interpreter.allocate_tensors()
    interpreter.invoke()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def test_many_shapes_take_the_memory_of_the_largest(tmp_path):
    net = OnnxNet()
    x = net.input("x", [1, "length", 64])
    for _ in range(3):
        x = net.Add(x, net.Softmax(net.MatMul(x, np.eye(64))))
    (tmp_path / "m.onnx").write_bytes(net.model(x).SerializeToString())
    kilobytes = [
        int(subprocess.check_output([sys.executable, "-c", MANY_SHAPES, tmp_path / "m.onnx", lengths]))
        for lengths in ("[3000]", "range(1, 3001)")
    ]
    assert kilobytes[1] < kilobytes[0] + 4096
