"""The quantiser's schemes and mixed precision: files that LiteRT takes, and answers near those of the float model."""

import json

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_micro.python.tflite_micro import runtime as micro

import hone
from commands import assert_error, succeeded, write
from layer_cases import draw_layer
from nets import Net, Scale, operators, parse
from operator_cases import draw_node
from oracles import BACKENDS, DRAWS, assert_agree, litert, random_inputs, run, run_hone, run_real
from programs import Program
from random_graphs import draw_network
from test_operators import OPERATORS
from test_quantizer import UNIT_SAMPLES, encoding, run_everywhere, tensor_named
from test_real_models import HYBRID_TOLERANCE

TYPE_NAMES = {number: name.lower() for name, number in vars(schema.TensorType).items() if name.isupper()}
# The flags of each scheme that TFLite defines, and the decibels that its median and its worst output must keep.
SCHEMES = {
    "int16": (["--type", "int16"], 40, 20),
    "int8 by layer": (["--type", "int8", "--granularity", "layer"], 30, 15),
    "mixed": (["--type", "uint8", "--layer", "t?=int16", "--layer", "t*3=float32", "--no-optimize"], 30, 15),
    "int8 weights": (["--type", "float32"], 35, 20),
    "int4 weights": (["--weights", "int4"], 18, 6),
    "float16 weights": (["--weights", "float16"], 65, 45),
}


@pytest.fixture
def attempt(hone_cli, tmp_path):
    """Runs `hone quantize` with an array of samples for each input. The result's `model` is the file that it wrote."""

    def run_command(content, samples, *options, suffix=".tflite"):
        data = []
        for position, values in enumerate(samples):
            np.save(tmp_path / f"{position}.npy", values)
            data += ["--data", f"{position}.npy"]
        target = tmp_path / f"q{suffix}"
        target.unlink(missing_ok=True)
        source = write(tmp_path / "m.tflite", content)
        done = hone_cli("quantize", source, target, *data, "--threads", 1, *options, cwd=tmp_path)
        done.model = target.read_bytes() if target.exists() else None
        return done

    return run_command


def written(done):
    succeeded(done)
    return done.model


def types_of(content, *names):
    return [TYPE_NAMES[tensor_named(content, name).type] for name in names]


def assert_hone_agrees(content, inputs, is_exact):
    expected = run_real(litert(content), inputs)
    for backend in BACKENDS:
        actual = run_real(hone.Interpreter(model_content=content, backend=backend), inputs)
        assert_agree(actual, expected, 0 if is_exact else HYBRID_TOLERANCE)


def sqnr(actual, expected):
    return 10 * np.log10(np.sum(np.square(expected)) / max(np.sum(np.square(actual - expected)), 1e-30))


def chain(*names, depth=8):
    """Dense layers one after another, and samples for them."""
    net, rng = Net(), np.random.default_rng(0)
    x = net.input([1, depth], name="x")
    for name in names:
        x = net.dense(x, rng.normal(0, depth**-0.5, (depth, depth)), rng.normal(0, 0.1, depth), name=name)
    return net, x, np.float32(rng.normal(0, 1, (32, depth)))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_random_network_stays_close_and_runs_alike_in_litert_and_hone(attempt, scheme):
    flags, median, worst = SCHEMES[scheme]
    decibels = []
    for seed in range(DRAWS):
        model = draw_network(seed)
        inputs = random_inputs(model, np.random.default_rng(seed))
        done = attempt(model, [] if "weights" in scheme else inputs, *flags)
        if "no layer's output is named" in done.stderr:
            continue
        for actual, expected in zip(run_everywhere(written(done), inputs), run(litert(model), inputs), strict=True):
            decibels += [sqnr(actual, expected)] if expected.any() else []
        assert_hone_agrees(done.model, inputs, scheme in ("int16", "int8 by layer"))
    assert len(decibels) >= DRAWS // 2
    assert np.median(decibels) > median and np.quantile(decibels, 0.02, method="lower") > worst, sorted(
        np.round(decibels)
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_every_operator_gets_a_form_that_litert_runs(attempt, dtype):
    judged = set()
    for name, (function, dtypes) in OPERATORS.items():
        if "float32" not in dtypes or "QUANT" in name:
            continue
        for seed in range(max(DRAWS // 20, 1)):
            model, inputs = draw_node(function, "float32", np.random.default_rng(seed))
            expected = run(litert(model), inputs)
            if not inputs or not all(x.size and np.isfinite(x).all() for x in [*inputs, *expected]):
                continue
            done = attempt(
                model, [x[None] for x in inputs], "--type", dtype, "--input-type", "float32", "--no-optimize"
            )
            assert done.returncode == 0, (name, seed, done.stderr)
            run_real(litert(done.model, "xnnpack"), inputs)
            for actual, truth in zip(run_real(litert(done.model), inputs), expected, strict=True):
                # These magnify the rounding of their inputs without bound.
                if truth.dtype.kind == "f" and truth.any() and name not in ("RSQRT", "LOG", "EXP"):
                    assert sqnr(actual, truth) > (35 if dtype == "int16" else 20), (name, seed)
                    judged.add(name)
    assert len(judged) > 60


def test_a_layer_norm_and_its_readers_are_all_integer(attempt):
    net, x, samples = chain("in")
    axis = net.ints([1])
    centred = net.binary("SUB", x, net.op("MEAN", [x, axis], keepDims=True))
    variance = net.op("MEAN", [net.op("SQUARE", [centred]), axis], keepDims=True)
    y = net.binary("MUL", net.op("NEG", [centred]), net.op("RSQRT", [net.binary("ADD", variance, net.constant(0.1))]))
    y = net.op("SELECT_V2", [net.op("GREATER", [y, net.constant(-9)], (np.bool_, None)), y, x], (np.float32, None))
    model = net.finish(y, net.op("ARG_MAX", [y, net.ints(1)], (np.int32, None), outputType=2))
    done = attempt(model, [samples], "--type=int8", "--no-optimize")
    assert not {"DEQUANTIZE", "SQUARE", "NEG"} & set(operators(written(done))), done.stderr
    actual, expected = run_everywhere(done.model, [samples[:1]]), run(litert(model), [samples[:1]])
    assert sqnr(actual[0], expected[0]) > 25
    assert actual[1] == expected[1]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("operator", ["LOG", "RSQRT", "DIV"])
def test_an_epsilon_before_a_pole_is_not_rounded_away(attempt, operator, dtype):
    net = Net()
    x = net.input([1, 1])
    power = net.binary("ADD", net.binary("MUL", x, x), net.constant(1e-6))
    model = net.finish(net.binary("DIV", x, power) if operator == "DIV" else net.op(operator, [power]))
    flags = ["--type", dtype, "--output-type", "float32", "--no-optimize"]
    done = attempt(model, [np.float32([[0], [2.55]])], *flags)
    assert ("for a logarithm" if operator == "LOG" else "must not round to 0") in done.stderr
    for value in (0, 0.02):
        expected = run(litert(model), [[[value]]])
        np.testing.assert_allclose(run_everywhere(written(done), [[[value]]]), expected, rtol=0.01)


@pytest.mark.parametrize(
    ("flags", "weights", "least_sqnr", "refusal"),
    [
        (["--type", "uint8", "--granularity", "channel"], "uint8", 25, "UINT8 weights with a scale for each channel"),
        (["--weights", "int16"], "int16", 60, "no convolution with INT16 weights"),
    ],
)
def test_one_s_own_schemes_run_in_hone_and_are_refused_for_tflite(attempt, flags, weights, least_sqnr, refusal):
    net, rng = Net(), np.random.default_rng(0)
    offsets = np.linspace(-0.4, 0.4, 4)
    x = net.conv(net.input([1, 4, 4, 3]), rng.normal(offsets[:, None, None, None], 0.3, (4, 3, 3, 3)), offsets)
    x = net.conv(x, rng.normal(offsets, 0.3, (1, 3, 3, 4)), offsets, "DEPTHWISE_CONV_2D", depthMultiplier=1)
    kernel = net.constant(rng.normal(offsets[:, None, None, None], 0.3, (4, 2, 2, 4)))
    x = net.op("TRANSPOSE_CONV", [net.ints([1, 8, 8, 4]), kernel, x], (np.float32, None), strideH=2, strideW=2)
    model = net.finish(net.dense(x, rng.normal(offsets[:, None], 0.3, (4, 4)), offsets))
    samples = np.float32(rng.normal(0, 1, (8, 4, 4, 3)))

    content = written(attempt(model, [samples], *flags, suffix=".circle"))
    graph = parse(content).subgraphs[0]
    for tensor in (graph.tensors[node.inputs[1]] for node in graph.operators):
        assert (TYPE_NAMES[tensor.type], len(tensor.quantization.scale)) == (weights, 4)
        assert (len(set(tensor.quantization.zeroPoint)) > 1) == (weights == "uint8")
    answers = [run_real(hone.Interpreter(model_content=content, backend=name), [samples[:1]]) for name in BACKENDS]
    np.testing.assert_array_equal(*answers)
    assert sqnr(answers[0][0], run(litert(model), [samples[:1]])[0]) > least_sqnr

    refused = attempt(model, [samples], *flags)
    assert_error(refused, "(CONV_2D)", refusal, ".circle")
    assert refused.model is None


def test_uint8_by_channel_gives_the_bits_of_each_channel_as_a_layer_of_its_own():
    rng = np.random.default_rng(0)
    weights, bias = rng.integers(0, 256, (3, 2, 2, 5)), rng.integers(-9000, 9000, 3)
    scales, zeros = np.float32([0.01, 0.004, 0.02]), np.array([3, 130, 250])

    def layer(channels):
        net = Net()
        x = net.input([1, 4, 4, 5], np.uint8, Scale(0.5, 120))
        operands = [net.constant(weights[channels], np.uint8, Scale(scales[channels], zeros[channels]))]
        operands += [net.constant(bias[channels], np.int32, Scale(scales[channels] / 2))]
        return net.finish(net.op("CONV_2D", [x, *operands], (np.uint8, Scale(4.0, 128)), strideH=1, strideW=1))

    image = rng.integers(0, 256, (1, 4, 4, 5))
    expected = np.concatenate([run(litert(layer([channel])), [image])[0] for channel in range(3)], axis=3)
    for backend in BACKENDS:
        assert_agree(run_hone(layer([0, 1, 2]), [image], backend), [expected])


@pytest.mark.parametrize("edge", ["float32", "int8", "uint8", "int16"])
@pytest.mark.parametrize("inner", ["float32", "uint8", "int16"])
def test_inputs_and_outputs_get_their_types_apart_from_the_layers(attempt, inner, edge):
    net = Net()
    model = net.finish(net.dense(net.input([1, 1], name="x"), [[2]], [1], name="y"))
    content = written(attempt(model, [UNIT_SAMPLES], "--type", inner, "--input-type", edge, "--output-type", edge))
    assert types_of(content, "x", "y") == [edge, edge]
    assert run_everywhere(content, [[[0.6]]])[0].item() == pytest.approx(2.2, abs=0.02)


def test_int16_has_no_zero_points_a_wide_bias_and_its_own_fixed_outputs(attempt):
    net = Net()
    x = net.dense(net.input([1, 1]), [[1e-8], [1]], [1e4, 0], name="sum")
    outputs = [net.op(name, [x], name=name) for name in ("LOGISTIC", "TANH")]
    model = net.finish(x, *outputs, net.op("SOFTMAX", [x], name="SOFTMAX", beta=1), net.binary("SUB", *outputs))
    content = written(attempt(model, [UNIT_SAMPLES], "--type", "int16"))
    tensors = parse(content).subgraphs[0].tensors
    assert {TYPE_NAMES[tensor.type] for tensor in tensors} == {"int16", "int8", "int64"}
    assert not any(tensor.quantization.zeroPoint.any() for tensor in tensors)
    assert all(encoding(tensor_named(content, name))[0] == [2**-15] for name in ("LOGISTIC", "TANH", "SOFTMAX"))
    np.testing.assert_allclose(run_everywhere(content, [[[1]]])[0], [[1e4, 1]], atol=0.4)


def test_float16_keeps_a_constant_that_would_overflow_or_vanish(attempt):
    net = Net()
    x = net.input([1, 64])
    masked = net.binary("MUL", x, net.constant([1e5] * 64, name="mask"))
    outputs = [masked, net.binary("DIV", x, net.constant([1e-9, 1] * 32)), net.dense(x, np.eye(64), [1 / 3] * 64)]
    done = attempt(net.finish(*outputs), [], "--weights", "float16", "--no-optimize")
    assert "constant 'mask' stays in FLOAT32" in done.stderr
    zeros, quotients, thirds = run_everywhere(written(done), [np.zeros((1, 64))])
    assert not zeros.any() and not quotients.any()
    assert (thirds == np.float16(1 / 3)).all()


@pytest.mark.parametrize(("weights", "tolerance"), [("int8", 0.005), ("int4", 0.08)])
@pytest.mark.parametrize("depth", [64, 65])
def test_an_embedding_table_shrinks_with_a_scale_for_each_row(attempt, weights, tolerance, depth):
    net = Net()
    table = np.random.default_rng(0).uniform(-1, 1, (200, depth)) * np.logspace(-3, 0, 200)[:, None]
    model = net.finish(net.op("GATHER", [net.constant(table), net.input([1, 2], np.int64, signature=[1, -1])], axis=0))
    content = written(attempt(model, [], "--type", "float32", "--weights", weights))
    assert len(content) < len(model) / 2.8
    for interpreter in (litert(content), litert(content, "xnnpack"), hone.Interpreter(model_content=content)):
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], [1, 3], strict=True)
        for row, truth in zip(run(interpreter, [[[0, 199, 7]]])[0][0], table[[0, 199, 7]], strict=True):
            np.testing.assert_allclose(row, truth, atol=tolerance * np.abs(truth).max())


def test_layers_get_their_types_by_pattern_and_the_last_match_counts(attempt):
    net, y, samples = chain("stem", "head/a", "head/b", "tail")
    model = net.finish(y)
    content = written(
        attempt(
            model, [samples], "--type=int8", "--layer", "head/*=int16", "--layer", "*/?=int16", "--layer", "*b=float32"
        )
    )
    assert types_of(content, "stem", "head/a", "head/b", "tail") == ["int8", "int16", "float32", "int8"]
    assert operators(content)[1::2] == ["QUANTIZE", "DEQUANTIZE", "QUANTIZE"]
    assert sqnr(run_everywhere(content, [samples[:1]])[0], run(litert(model), [samples[:1]])[0]) > 25
    assert_error(attempt(model, [samples], "--layer", "head=int16"), "m.tflite", "no layer's output is named 'head'")
    assert_error(attempt(model, [samples], "--layer", "stem=int4"), "--layer", "'int4' is not supported")


def test_moves_between_float_nodes_are_not_quantised(attempt):
    net, x, samples = chain("first")
    moved = net.op("TRANSPOSE", [net.op("RESHAPE", [net.op("SIGN", [x]), net.ints([2, 4])]), net.ints([1, 0])])
    content = written(attempt(net.finish(net.op("SIGN", [moved])), [samples], "--type=int8", "--no-optimize"))
    assert operators(content) == ["FULLY_CONNECTED", "DEQUANTIZE", "SIGN", "RESHAPE", "TRANSPOSE", "SIGN", "QUANTIZE"]


@pytest.mark.parametrize("flags", [["--output-type", "float32"], ["--layer", "both=int16", "--output-type", "int16"]])
def test_unlike_ranges_can_be_joined_in_a_wider_type(attempt, flags):
    net = Net()
    x = net.input([1, 1])
    parts = [net.dense(x, [[640]], [0]), net.dense(x, [[1]], [0])]
    done = attempt(net.finish(net.op("CONCATENATION", parts, name="both", axis=1)), [UNIT_SAMPLES], *flags)
    assert "unlike" not in done.stderr
    assert run_everywhere(written(done), [[[0.4]]])[0][0, 1] == pytest.approx(0.4, abs=0.02)


def test_a_quant_config_sets_defaults_and_layers_and_falls_back_on_an_alternate(attempt, tmp_path):
    net, y, samples = chain("a", "b", "c", "d")
    model, wide = net.finish(y), {"dtype": "int16", "granularity": "channel"}
    layers = [{"names": ["a"], **wide}, {"name": "fused", **wide, "alternate": {"names": ["c"], "dtype": "float32"}}]
    config = {"default_quantization_dtype": "uint8", "default_granularity": "layer", "layers": layers}
    (tmp_path / "q.json").write_text(json.dumps(config))
    content = written(attempt(model, [samples], "--quant-config", "q.json"))
    assert types_of(content, "a", "b", "c", "d") == ["int16", "uint8", "float32", "uint8"]
    assert sqnr(run_everywhere(content, [samples[:1]])[0], run(litert(model), [samples[:1]])[0]) > 25
    for text, message in [
        ('{"layers": [{"name": "a", "dtyp": "int16"}]}', "q.json: layers[0]: there is no key 'dtyp'; did you mean"),
        ('{"layers": [{"names": [1], "dtype": "int16"}]}', "layers[0]: names[0]: it must be a string"),
        ('{"layers": ', "q.json: it is not JSON"),
    ]:
        (tmp_path / "q.json").write_text(text)
        assert_error(attempt(model, [samples], "--quant-config", "q.json"), message)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--type", "int8", "--weights", "int4"], "INT8 activations cannot have INT4 weights"),
        (["--type", "int8", "--weights", "int16"], "int16 weights are for int16 layers"),
        (["--ranges", "min-max", "--max-percentile", "90"], "--max-percentile is for --ranges percentile"),
        (["--moving-average-constant", "2"], "at most 1"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(attempt, flags, message):
    net, y, samples = chain("y")
    assert_error(attempt(net.finish(y), [samples], *flags), message)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("form", ["product", "idle", "select", "constant"])
def test_a_mask_saturates_and_leaves_the_scores_their_steps(attempt, form, dtype):
    net, scores, samples = chain("scores")
    kept = net.input([1, 8], np.int32)
    flags = np.int32([[1] * 5 + [0] * 3])
    if form == "select":
        is_kept = net.op("GREATER", [kept, net.ints(0)], (np.bool_, None))
        masked = net.op("SELECT_V2", [is_kept, scores, net.constant(-np.inf)], (np.float32, None))
    elif form == "constant":
        masked = net.binary("ADD", net.op("RELU6", [scores]), net.constant(np.where(flags, 0, -np.inf)))
    else:
        dropped = net.binary("SUB", net.constant(1), net.op("CAST", [kept], (np.float32, None)))
        masked = net.binary("ADD", scores, net.binary("MUL", dropped, net.constant(-3.4e38)))
    model = net.finish(net.op("SOFTMAX", [net.op("RESHAPE", [masked, net.ints([1, 1, 8])])], beta=1))
    seen = np.tile(np.ones_like(flags) if form == "idle" else flags, (len(samples), 1))
    content = written(attempt(model, [samples, seen], "--type", dtype, "--no-optimize"))
    assert types_of(content, "scores") == [dtype]
    for path in ("reference", "xnnpack"):
        for sample in samples[:4, None]:
            (actual,), (expected,) = (
                run_real(litert(content, path), [sample, flags]),
                run(litert(model), [sample, flags]),
            )
            np.testing.assert_allclose(actual, expected, atol=0.03)
            assert actual[..., 5:].max() < 1e-3


@pytest.mark.parametrize("flags", [["--type", "float32"], ["--type", "int8"]])
@pytest.mark.parametrize(
    "name",
    ["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM", "UNIDIRECTIONAL_SEQUENCE_RNN", "SVDF"],
)
def test_a_recurrent_layer_gets_int8_weights_and_keeps_its_state(attempt, name, flags):
    for seed in range(max(DRAWS // 10, 1)):
        model = draw_layer(name, "float32", np.random.default_rng(seed))
        inputs = [x / 4 for x in random_inputs(model, np.random.default_rng(seed))]
        content = written(attempt(model, [np.stack([x] * 3) for x in inputs], *flags))
        graph = parse(content).subgraphs[0]
        node = graph.operators[operators(content).index(name)]
        assert TYPE_NAMES[graph.tensors[node.inputs[2]].type] == "int8"
        exact, *others = litert(model), litert(content, "xnnpack"), hone.Interpreter(model_content=content)
        for _ in range(3):
            expected = run(exact, inputs)[0]
            for other in others:
                assert sqnr(run_real(other, inputs)[0], expected) > 22, seed


def test_the_steps_of_an_unrolled_loop_share_their_weights(attempt):
    net, rng = Net(), np.random.default_rng(0)
    x, weights = net.input([1, 64]), net.constant(rng.normal(0, 0.2, (64, 64)), name="weights")
    for _ in range(6):
        x = net.op("TANH", [net.op("FULLY_CONNECTED", [x, weights, -1])])
    content = written(attempt(net.finish(x), [np.float32(rng.normal(0, 1, (99, 64)))]))
    assert types_of(content, "weights") == ["int8"]


def test_a_loop_s_body_and_a_resource_variable_s_update_are_quantised_between_floats(attempt):
    net = Program()
    start = net.subgraph()
    start.assign(start.variable("total"), start.constant([[0]]))
    net.node("CALL_ONCE", [], [], schema.CallOnceOptionsT(start.returns()))
    total = net.variable("total")
    x = net.binary("ADD", net.input([1, 1]), net.read(total, [1, 1]))
    _, y = net.loop([net.ints([2]), x], [[1], [1, 1]], lambda body, value: [body.dense(value, [[0.5]], [0.25])])
    net.assign(total, y)
    model = net.finish(y)
    content = written(attempt(model, [np.float32([[1], [1], [1], [0]])]))
    body = parse(content).subgraphs[-1]
    assert "int8" in {TYPE_NAMES[tensor.type] for tensor in body.tensors}
    assert TYPE_NAMES[body.tensors[body.inputs[1]].type] == "float32"
    for interpreter in (litert(content, "xnnpack"), hone.Interpreter(model_content=content)):
        actual = [run_real(interpreter, [[[1]]])[0].item() for _ in range(3)]
        assert actual == pytest.approx([0.625, 0.781, 0.820], abs=0.02)


def test_state_that_the_caller_feeds_back_has_one_scale(attempt):
    net = Net()
    x, state = net.input([1, 1]), net.input([1, 2], name="state")
    following = net.op("TANH", [net.binary("ADD", x, state)], name="next")
    model = net.finish(net.dense(following, [[1, 1]], [0]), following)
    done = attempt(model, [np.float32([[-2], [2]]), np.zeros((2, 2), np.float32)])
    assert "output 'next' has the scale of input 'state'" in done.stderr
    assert encoding(tensor_named(written(done), "state")) == encoding(tensor_named(done.model, "next"))
    assert run_everywhere(done.model, [[[0]], [[0.5, 0.5]]])[0].item() == pytest.approx(2 * np.tanh(0.5), abs=0.03)


def test_each_signature_keeps_working_and_one_without_samples_stays_in_float(attempt):
    net = Program()
    other = net.subgraph()
    for graph, key, factor in ((net, "double", 2), (other, "triple", 3)):
        x = graph.input([1, 1])
        y = graph.dense(x, [[factor]], [0])
        graph.graph.outputs = [y]
        net.sign(key, {"x": x}, {"y": y}, 0 if graph is net else other.number)
    model = net.finish(*net.graph.outputs)
    done = attempt(model, [UNIT_SAMPLES], "--input-type", "float32", "--output-type", "float32")
    assert "subgraph 1: node 0 't3' (FULLY_CONNECTED) stays in float: no sample reached it" in done.stderr
    for content in (written(done), written(attempt(model, [], "--type", "float32"))):
        answers = [
            litert(content).get_signature_runner(key)(x=np.float32([[0.4]]))["y"] for key in ("double", "triple")
        ]
        np.testing.assert_allclose(np.ravel(answers), [0.8, 1.2], atol=0.01)
    assert all(
        TYPE_NAMES[graph.tensors[graph.operators[0].inputs[1]].type] == "int8" for graph in parse(content).subgraphs
    )


def trained_model(form, covers_input=True):
    """Its output's range, 0..2.55, does the work of a ReLU, and its weights do not fill theirs."""
    net = Net()

    def rounded(x, scale, zero, name=None):
        if form == "pairs":
            integers = net.op("QUANTIZE", [x], (np.int8, Scale(scale, zero)))
            return net.op("DEQUANTIZE", [integers], (np.float32, None), name)
        return net.op("FAKE_QUANT", [x], name=name, min=(-128 - zero) * scale, max=(127 - zero) * scale, numBits=8)

    x = net.input([1, 2], name="x")
    weights = rounded(net.constant([[0.5, -0.26], [-1, 0.1]]), 0.02, 0)
    y = net.op("FULLY_CONNECTED", [rounded(x, 0.05, 10) if covers_input else x, weights, net.constant([0.2, 0.3])])
    return net.finish(net.op("RESHAPE", [rounded(y, 0.01, -128), net.ints([2])], name="y"))


@pytest.mark.parametrize("form", ["fake", "pairs"])
def test_ranges_from_training_are_used_as_they_are_and_need_no_data(attempt, form):
    done = attempt(trained_model(form), [])
    assert (operators(written(done)), done.stderr) == (["FULLY_CONNECTED", "RESHAPE"], "")
    graph = parse(done.model).subgraphs[0]
    used = [*graph.operators[0].inputs[:2], graph.outputs[0]]
    for index, (scale, zero) in zip(used, [(0.05, 10), (0.02, 0), (0.01, -128)], strict=True):
        assert encoding(graph.tensors[index]) == (pytest.approx([scale]), [zero])
    np.testing.assert_allclose(run_everywhere(done.model, [[[2, 1]]])[0], [0.94, 0], atol=1e-6)


def test_calibration_fills_what_training_left_open(attempt):
    model = trained_model("fake", covers_input=False)
    assert_error(attempt(model, [], "--type=int8"), "m.tflite", "need calibration data")
    content = written(attempt(model, [np.float32([[0, 51]])]))
    assert encoding(tensor_named(content, "x")) == (pytest.approx([0.2]), [-128])
    assert encoding(tensor_named(content, "y")) == (pytest.approx([0.01]), [-128])


@pytest.mark.parametrize("name", ["resnet8_cifar_f32", "wake_words_96_f32"])
def test_mlperf_s_float_models_run_in_tflite_micro_as_int8(attempt, shared, name):
    model = (shared / f"models/tflite/{name}.tflite").read_bytes()
    samples = [np.abs(x) for x in random_inputs(model, np.random.default_rng(0))]
    content = written(attempt(model, samples, "--type=int8", "--no-check"))
    # Its FULLY_CONNECTED rounds twice, which can move a logit by a step. A softmax would magnify that, or hide more.
    tables = parse(content)
    assert operators(content)[-1] == "SOFTMAX"
    tables.subgraphs[0].outputs, tables.signatureDefs = tables.subgraphs[0].operators.pop().inputs, None
    builder = flatbuffers.Builder()
    builder.Finish(tables.Pack(builder), b"TFL3")
    logits = bytes(builder.Output())
    for seed in range(3):
        inputs = random_inputs(logits, np.random.default_rng(seed))
        device = micro.Interpreter.from_bytes(logits)
        device.set_input(inputs[0], 0)
        device.invoke()
        np.testing.assert_allclose(np.int32(device.get_output(0)), run_hone(logits, inputs)[0], atol=1)
    inputs = random_inputs(content, np.random.default_rng(0))
    device = micro.Interpreter.from_bytes(content)
    device.set_input(inputs[0], 0)
    device.invoke()
    assert device.get_output(0).argmax() == run_hone(content, inputs)[0].argmax()
