"""With no scheme named, a model keeps its answers on unseen inputs. A named one is kept, unless it ruins them."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import hone
from commands import assert_error, run_command, succeeded
from nets import operators, parse
from onnx_nets import OnnxNet, run_onnx, run_onnxruntime, to_tflite
from oracles import assert_agree, litert, run_real
from quantizer_cases import try_quantizing

WIDTH, TOKENS = 64, 12


def dense(net, x, rng, inputs, outputs, **name):
    return net.Add(net.MatMul(x, rng.normal(0, inputs**-0.5, (inputs, outputs))), rng.normal(0, 0.1, outputs), **name)


def attention(net, x, rng, tokens, heads):
    """As PyTorch exports it, with a guard against NaN."""

    def split(order):
        return net.Transpose(
            net.Reshape(dense(net, x, rng, WIDTH, WIDTH), np.array([1, tokens, heads, -1])), perm=order
        )

    shares = net.Softmax(net.Mul(net.MatMul(split([0, 2, 1, 3]), split([0, 2, 3, 1])), (WIDTH / heads) ** -0.5))
    mixed = net.MatMul(net.Where(net.IsNaN(shares), 0.0, shares), split([0, 2, 1, 3]))
    return net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), np.array([1, tokens, WIDTH]))


def transformer():
    """As in trained ones, the first token has a huge channel in the stream, and the norms enlarge two others."""
    net, rng = OnnxNet(20), np.random.default_rng(0)
    huge = np.zeros((TOKENS, WIDTH))
    huge[0, 5] = 400
    x = net.Add(net.input("x", [1, TOKENS, WIDTH]), huge, outputs=["stream"])
    sizes = np.where(np.arange(WIDTH) % 32 == 9, 40.0, 1.0)
    for _ in range(2):
        normed = net.LayerNormalization(x, np.ones(WIDTH), np.zeros(WIDTH))
        x = net.Add(x, attention(net, normed, rng, TOKENS, 4))
        weights = rng.normal(0, WIDTH**-0.5, (WIDTH, 1024)) / sizes[:, None]
        wide = net.Gelu(net.MatMul(net.LayerNormalization(x, sizes, np.zeros(WIDTH)), weights))
        x = net.Add(x, dense(net, wide, rng, 1024, WIDTH))
    return net.model(net.LayerNormalization(x, np.ones(WIDTH), np.zeros(WIDTH), outputs=["y"]))


def tokens(rng):
    return [rng.normal(0, 1, (1, TOKENS, WIDTH))]


def layer_types(content):
    """Of the data and the weights of each fully connected layer: 0 is float32, 7 int16 and 9 int8."""
    graph = parse(content).subgraphs[0]
    layers = [node for node, name in zip(graph.operators, operators(content), strict=True) if name == "FULLY_CONNECTED"]
    return [tuple(graph.tensors[index].type for index in node.inputs[:2]) for node in layers]


@pytest.fixture
def command(hone_cli, tmp_path):
    """`hone quantize` on the transformer."""
    onnx.save(transformer(), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.random.default_rng(1).normal(0, 1, (16, TOKENS, WIDTH)).astype(np.float32))
    return lambda *flags: hone_cli("quantize", "m.onnx", "q.tflite", *flags, cwd=tmp_path)


def test_a_model_that_holds_in_int8_stays_wholly_int8(hone_cli, example):
    flags = ["--data", "calibration.npy", "--json"]
    report = json.loads(succeeded(hone_cli("quantize", "shapes.tflite", "q.tflite", *flags, cwd=example)))
    assert report["raised"] == report["reasons"] == report["warnings"] == []
    types = {tensor["dtype"] for tensor in litert((example / "q.tflite").read_bytes()).get_tensor_details()}
    assert types == {np.int8, np.int32}


def test_a_transformer_is_mended_and_stays_small(tmp_path):
    assert try_quantizing(transformer(), tokens, tmp_path, type="int8", check=False).decibels() < 10
    outcome = try_quantizing(transformer(), tokens, tmp_path)
    assert outcome.decibels() > 20
    assert outcome.report["bytes"] < 0.35 * outcome.report["bytes_before"]
    assert {"name": "stream", "operator": "ADD", "to": "float32"} in outcome.report["raised"]
    (reason,) = outcome.report["reasons"]
    assert re.fullmatch(r"with nothing raised, output 'y' keeps \S+ dB; now .* held out of calibration", reason)
    assert any("outliers" in line for line in outcome.report["warnings"])


def test_loud_channels_of_a_stream_that_others_read_too_raise_no_layer_past_dynamic_range(tmp_path):
    """As in BERT, where the norms lie in the stream, so that no factor folds into them."""
    net, rng = OnnxNet(20), np.random.default_rng(0)
    sizes = np.where(np.arange(WIDTH) == 9, 150.0, 1.0)
    x = net.LayerNormalization(net.input("x", [1, TOKENS, WIDTH]), sizes, np.zeros(WIDTH))
    wide = net.Gelu(net.MatMul(x, rng.normal(0, WIDTH**-0.5, (WIDTH, 1024)) / sizes[:, None]))
    model = net.model(net.Add(net.Div(x, sizes * 8), dense(net, wide, rng, 1024, WIDTH), outputs=["y"]))
    assert try_quantizing(model, tokens, tmp_path, type="float32").decibels() < 20
    outcome = try_quantizing(model, tokens, tmp_path)
    assert outcome.decibels() > 20
    assert [weights for _, weights in layer_types(outcome.content)] == [9, 9]


def test_min_sqnr_keeps_the_products_in_int8_with_fixed_scales(tmp_path):
    outcome = try_quantizing(transformer(), tokens, tmp_path, type="int8", min_sqnr=20)
    assert outcome.decibels() > 20
    assert outcome.port_types() == [np.int8, np.int8]
    assert layer_types(outcome.content).count((9, 9)) >= 9


def test_flags_for_the_edges_only_narrow_the_choice(tmp_path):
    outcome = try_quantizing(transformer(), tokens, tmp_path, input_type="uint8", output_type="int8")
    assert outcome.port_types() == [np.uint8, np.int8]
    assert outcome.decibels() > 20


def detector():
    """Two levels, each of which joins boxes in pixels and scores."""
    net, rng = OnnxNet(), np.random.default_rng(0)
    x = net.input("x", [1, 6, 16])
    levels = []
    for level in range(2):
        boxes = net.Mul(net.Sigmoid(dense(net, x, rng, 16, 4)), 640.0)
        levels.append(net.Concat(boxes, net.Sigmoid(dense(net, x, rng, 16, 3), outputs=[f"scores{level}"]), axis=2))
    return net.model(net.Transpose(net.Concat(*levels, axis=1), perm=[0, 2, 1], outputs=["y"]))


def anchors(rng):
    return [rng.normal(0, 1, (1, 6, 16))]


def test_each_part_of_an_output_is_kept(tmp_path):
    outcome = try_quantizing(detector(), anchors, tmp_path)
    assert outcome.decibels(part=np.s_[..., 4:, :]) > 20
    assert re.search("part 'scores[01]' of output 'y'", outcome.report["reasons"][0])


def test_parts_that_no_concatenation_shows_are_found_by_their_sizes(tmp_path):
    net, rng = OnnxNet(), np.random.default_rng(0)
    model = net.model(net.Mul(net.Sigmoid(dense(net, net.input("x", [1, 6, 16]), rng, 16, 7)), [640.0] * 4 + [1.0] * 3))
    assert try_quantizing(model, anchors, tmp_path).decibels(part=np.s_[..., 4:]) > 20


def test_a_class_that_no_sample_shows_is_no_part(tmp_path):
    net, rng = OnnxNet(), np.random.default_rng(0)
    model = net.model(net.Sigmoid(net.Add(dense(net, net.input("x", [1, 6, 16]), rng, 16, 3), [0.0, 0.0, -9.0])))
    assert try_quantizing(model, anchors, tmp_path, type="int8").decibels() > 35


def test_too_few_samples_to_hold_any_out_get_a_warning(tmp_path):
    warnings = try_quantizing(detector(), anchors, tmp_path, count=3).report["warnings"]
    assert any("only 3 of the 16 samples" in line for line in warnings)


@pytest.mark.parametrize(("options", "message"), [({"type": "int8"}, "ruins"), ({"output_type": "int8"}, "no choice")])
def test_a_part_that_cannot_be_kept_is_an_error(tmp_path, options, message):
    with pytest.raises(RuntimeError, match=f"{message}.*part 'scores[01]'"):
        try_quantizing(detector(), anchors, tmp_path, **options)
    assert not (tmp_path / "q.tflite").exists()


def test_class_scores_are_mended_until_the_choices_hold(tmp_path):
    """A large score that all classes share hides their differences from the SQNR."""
    net, rng = OnnxNet(), np.random.default_rng(0)
    model = net.model(
        net.Add(dense(net, net.Relu(dense(net, net.input("x", [1, 32]), rng, 32, 64)), rng, 64, 10), 60.0)
    )

    def agreement(**options):
        outcome = try_quantizing(model, lambda rng: [rng.normal(0, 1, (1, 32))], tmp_path, 200, 300, **options)
        assert outcome.decibels() > 40
        return np.mean(outcome.actual[0].argmax(-1) == outcome.expected[0].argmax(-1))

    assert agreement(type="int8") < 0.92
    assert agreement() >= 0.97


def test_the_few_detections_count_for_more_than_the_many_rejections(tmp_path):
    net = OnnxNet()
    model = net.model(net.Add(net.MatMul(net.input("x", [1, 300, 2]), [[-200.0], [1.0]]), 0.5))

    def draw(rng):
        return [
            np.stack([np.where(rng.random(300) < 0.05, 0, rng.uniform(0.2, 1, 300)), rng.uniform(-2, 2, 300)], 1)[None]
        ]

    def changed(**options):
        outcome = try_quantizing(model, draw, tmp_path, **options)
        assert outcome.decibels() > 30
        return np.sum((outcome.actual[0] > 0) != (outcome.expected[0] > 0)) / np.sum(outcome.expected[0] > 0)

    assert changed(type="int8") > 0.1
    assert changed() < 0.03


def test_ranges_are_judged_on_samples_that_they_were_not_fitted_to(tmp_path):
    """Each sample fits the ranges that it helped to set, but the next one goes far past them."""
    net = OnnxNet()
    model = net.model(net.Exp(net.MatMul(net.input("x", [1, 4]), np.ones((4, 1)))))
    assert try_quantizing(model, lambda rng: [rng.normal(0, 1, (1, 4))], tmp_path, unseen=300).decibels() > 20


def test_the_graphs_that_a_model_calls_are_mended_too(tmp_path):
    branches = {}
    for name, factor in (("then_branch", 1.0), ("else_branch", -1.0)):
        branch = OnnxNet(prefix=name)
        large = branch.Mul(branch.Sigmoid("x"), 900.0)
        branches[name] = branch.graph(branch.Sub(branch.Add(branch.Mul(branch.Tanh("x"), factor), large), large))
    net = OnnxNet()
    net.input("x", [1, 8, 16])
    model = net.model(net.If(net.input("which", [], bool), **branches))

    def draw(rng):
        return [rng.normal(0, 1, (1, 8, 16)), np.array(rng.random() < 0.5)]

    assert try_quantizing(model, draw, tmp_path, type="int8", check=False).decibels() < 10
    assert try_quantizing(model, draw, tmp_path).decibels() > 20


def test_an_output_of_class_numbers_is_judged_too(tmp_path):
    net, rng = OnnxNet(), np.random.default_rng(0)
    scores = net.Add(dense(net, net.input("x", [1, 50, 16]), rng, 16, 5), net.Mul(net.input("level", [1, 50, 1]), 40.0))
    model = net.model(net.Cast(net.ArgMax(net.Relu(scores), axis=2), to=TensorProto.INT32))
    outcome = try_quantizing(
        model, lambda rng: [rng.normal(0, 1, (1, 50, 16)), rng.uniform(1, 2, (1, 50, 1))], tmp_path
    )
    assert np.mean(outcome.actual[0] == outcome.expected[0]) > 0.97


def test_without_data_only_the_weights_shrink(command, tmp_path):
    for flags in ([], ["--weights=int8"]):
        assert "random data" not in command(*flags).stderr
        assert set(layer_types((tmp_path / "q.tflite").read_bytes())) == {(0, 9)}


@pytest.mark.parametrize("flag", ["--type=int8", "--type=int16", "--input-type=uint8", "--min-sqnr=20"])
def test_integer_activations_need_data(command, tmp_path, flag):
    assert_error(command(flag), "m.onnx", "calibration data", "--data random")
    assert not (tmp_path / "q.tflite").exists()


def test_random_data_gives_an_int8_file_for_timing(command, tmp_path):
    assert "for timing only" in command("--data", "random").stderr
    assert set(layer_types((tmp_path / "q.tflite").read_bytes())) == {(9, 9)}


def test_a_ruinous_scheme_is_refused_with_the_layers_to_blame_and_flags_that_work(hone_cli, tmp_path):
    net, rng = OnnxNet(), np.random.default_rng(0)
    x = net.Tanh(dense(net, net.input("x", [1, 8, 16]), rng, 16, 16))
    large = net.Mul(net.Sigmoid(x), 900.0, outputs=["large"])
    onnx.save(net.model(net.Sub(net.Add(x, large, outputs=["sum"]), large, outputs=["y"])), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", rng.normal(0, 1, (8, 8, 16)).astype(np.float32))
    (tmp_path / "q.tflite").write_text("kept")

    def command(*flags):
        return hone_cli("quantize", "m.onnx", "q.tflite", "--data=x.npy", *flags, cwd=tmp_path)

    done = command("--type=int8")
    assert_error(done, "m.onnx", "output 'y' keeps", "most to blame: 'sum' (ADD)", "--no-check")
    assert done.returncode == 1
    assert (tmp_path / "q.tflite").read_text() == "kept"
    for flag in re.findall(r"--type (\w+) keeps", done.stderr) or [None]:
        assert json.loads(succeeded(command("--type", flag, "--json")))["outputs"][0]["sqnr_db"] > 20
    assert json.loads(succeeded(command("--type=int8", "--no-check", "--json")))["outputs"][0]["sqnr_db"] < 6


def test_the_blame_is_what_a_layer_alone_costs_and_padding_gets_none(tmp_path):
    net, rng = OnnxNet(), np.random.default_rng(0)
    x = net.Conv(net.input("x", [1, 4, 16, 16]), rng.normal(0, 0.2, (8, 4, 3, 3)), outputs=["first"])
    x = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net.Tanh(net.Conv(x, rng.normal(0, 0.05, (8, 8, 3, 3)), outputs=["second"]))
    model = net.model(net.Conv(x, rng.normal(0, 0.2, (4, 8, 1, 1))))

    def attempt(**options):
        return try_quantizing(
            model, lambda rng: [rng.normal(0, 1, (1, 4, 16, 16))], tmp_path, ranges="min-max", **options
        )

    outcome = attempt(type="int8")
    assert "PADV2" in operators(outcome.content)
    assert "PADV2" not in [layer["operator"] for layer in outcome.report["worst_layers"]]
    (blamed,) = [layer["output_sqnr_db"] for layer in outcome.report["layers"] if layer["operator"] == "INPUT"]
    alone = attempt(type="float32", weights="int16", input_type="int8")
    assert blamed == pytest.approx(alone.decibels(), abs=1.5)


def two_ports(names):
    """The second output has the shape of the second input, and a third of its range."""
    net = OnnxNet()
    x, other = net.input("x", [1, 4]), net.input(names[0], [1, 8])
    following = net.Tanh(net.Add(net.MatMul(x, np.ones((4, 8)) / 2), net.Mul(other, 0.5)), outputs=[names[1]])
    return net.model(net.MatMul(following, np.eye(8)[:, :3]), following)


def shares_a_scale(content):
    interpreter = litert(content)
    return interpreter.get_input_details()[1]["quantization"] == interpreter.get_output_details()[1]["quantization"]


@pytest.mark.parametrize(
    ("names", "options", "is_state"),
    [
        (("right", "depth"), {}, False),
        (("input_image", "output_image"), {}, False),
        (("hidden_states", "output_hidden_states"), {}, False),
        (("right", "depth"), {"state": {"depth": "right"}}, True),
        (("state_in", "state_out"), {}, True),
        (("state", "stateN"), {}, True),
        (("h0", "hn"), {}, True),
        (("past_key_values.0.key", "present.0.key"), {}, True),
    ],
)
def test_state_is_paired_by_names_or_on_request(tmp_path, names, options, is_state):
    def draw(rng):
        return [rng.normal(0, 1, (1, 4)), rng.uniform(-1.8, 1.8, (1, 8))]

    assert shares_a_scale(try_quantizing(two_ports(names), draw, tmp_path, type="int8", **options).content) == is_state


def test_state_is_paired_where_the_samples_show_it(tmp_path):
    model = two_ports(("a", "b"))
    interpreter = hone.Interpreter(model_content=model.SerializeToString())
    state = [np.full((1, 8), 1.5)]

    def draw(rng):
        inputs = [rng.normal(0, 1, (1, 4)), state.pop()]
        state.append(run_real(interpreter, inputs)[1])
        return inputs

    assert shares_a_scale(try_quantizing(model, draw, tmp_path, type="int8").content)


def test_state_that_is_zero_in_all_samples_is_calibrated_by_feeding_it_back(tmp_path):
    outcome = try_quantizing(
        two_ports(("a", "b")),
        lambda rng: [rng.normal(0, 1, (1, 4)), np.zeros((1, 8))],
        tmp_path,
        draw_unseen=lambda rng: [rng.normal(0, 0.3, (1, 4)), rng.uniform(-1, 1, (1, 8))],
    )
    assert shares_a_scale(outcome.content)
    assert outcome.decibels() > 25


def test_the_only_input_is_no_state_whatever_its_name(tmp_path):
    net = OnnxNet()
    model = net.model(net.Mul(net.input("state", [1, 8]), 0.1, outputs=["next_state"]))
    interpreter = litert(try_quantizing(model, lambda rng: [rng.normal(0, 1, (1, 8))], tmp_path).content)
    before, after = (
        ports[0]["quantization"][0] for ports in (interpreter.get_input_details(), interpreter.get_output_details())
    )
    assert after < before / 5


def test_a_stated_pair_must_exist_and_fit(command):
    assert_error(command("--state", "y"), "--state", "OUTPUT=INPUT")
    assert_error(command("--state", "z=x"), "m.onnx", "no output 'z'")


def test_guarded_attention_runs_fused_and_gives_zeros_for_a_masked_row(hone_cli, tmp_path):
    net, rng = OnnxNet(), np.random.default_rng(0)
    x, mask = net.input("x", [1, 2, 30, 8]), net.input("mask", [30, 30])
    shares = net.Softmax(net.Add(net.MatMul(x, net.Transpose(x, perm=[0, 1, 3, 2])), mask))
    model = net.model(net.MatMul(net.Where(net.IsNaN(shares), 0.0, shares), x))
    masks = np.triu(np.full((30, 30), -np.inf, np.float32))
    inputs = [rng.normal(0, 1, (1, 2, 30, 8)).astype(np.float32), masks]
    assert_agree(run_onnx(model, *inputs), run_onnxruntime(model, inputs))
    to_tflite(model, tmp_path)
    assert "ATTENTION" in succeeded(hone_cli("bench", tmp_path / "model.tflite", "--profile", "--runs=1"))


def test_a_long_attention_is_quantised_without_storing_its_scores(hone_program, tmp_path):
    net, rng = OnnxNet(), np.random.default_rng(0)
    onnx.save(net.model(attention(net, net.input("x", [1, 4096, WIDTH]), rng, 4096, 4)), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", rng.normal(0, 1.5, (2, 4096, WIDTH)).astype(np.float32))
    # Its scores and their softmax take 268 MB each.
    flags = ["--data=x.npy", "--json", "--threads=1"]
    done = run_command(
        "prlimit", "--data=450000000", hone_program, "quantize", "m.onnx", "q.tflite", *flags, cwd=tmp_path
    )
    assert json.loads(succeeded(done))["outputs"][0]["sqnr_db"] > 20


def test_a_raised_relu6_keeps_its_cap(tmp_path):
    net = OnnxNet()
    capped = net.Clip(net.Gemm(net.input("x", [1, 2]), np.diag([3.0, 5.9])), 0.0, 6.0)
    large = net.Mul(net.Sigmoid(net.Gemm(capped, np.eye(2))), 9000.0)
    model = net.model(net.Sub(net.Add(net.Gemm(capped, np.eye(2)), large), large))
    outcome = try_quantizing(
        model, lambda rng: [rng.uniform(0, 1, (1, 2))], tmp_path, draw_unseen=lambda _: [[[1.9, 0.5]]], min_sqnr=70
    )
    assert outcome.actual[0][0, 0, 0] == pytest.approx(5.7, abs=0.01)


def test_the_report_draws_tokens_from_the_whole_table(tmp_path):
    """Only the first two rows, which a draw of zeros and ones would take, round badly."""
    table = np.random.default_rng(0).normal(0, 1, (500, 16))
    table[:2, 0] = 1000
    net = OnnxNet()
    rows = net.Gather(table, net.input("ids", [1, 8], np.int64))
    model = net.model(net.Slice(rows, np.array([1]), np.array([16]), np.array([2])))
    report = hone.quantize(model.SerializeToString(), tmp_path / "q.tflite")
    assert report["drawn"] and report["outputs"][0]["sqnr_db"] > 35
