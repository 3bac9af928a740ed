"""hone compare, and the check that hone convert makes with it."""

import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from commands import assert_error, echo_model, succeeded, write
from nets import Net, Scale, operators
from programs import Program

INT32, BOOL = (np.int32, None), (np.bool_, None)


@pytest.fixture
def compare(hone_cli, tmp_path):
    """Compares two models' bytes, and returns the JSON report with the process's result in it."""

    def run(a, b, *flags):
        files = write(tmp_path / "a.tflite", a), write(tmp_path / "b.tflite", b)
        result = hone_cli("compare", *files, "--json", *flags, cwd=tmp_path)
        report = json.loads(result.stdout or '{"agree": false}')
        assert result.returncode == (0 if report["agree"] else 1)
        return {**report, "result": result}

    return run


@pytest.fixture
def checked(hone_cli, tmp_path):
    def run(content, *flags):
        return hone_cli("convert", write(tmp_path / "in.tflite", content), "out.tflite", *flags, cwd=tmp_path)

    return run


def chain(*factors, shape=(1, 3), signature=None):
    net = Net()
    x = net.input(shape, name="x", signature=signature)
    for number, factor in enumerate(factors):
        x = net.binary("MUL", x, net.constant(factor), name=f"step{number}")
    return net.finish(x)


def test_the_figures_are_those_of_numpy(compare, tmp_path):
    samples = np.float32([[1, 2, 4], [-8, 0, 1]])
    np.save(tmp_path / "x.npy", samples)
    report = compare(chain([1, 1, 1]), chain([1, 1, 1.5]), "--data", "x.npy")
    (output,), other = report["outputs"], samples * [1, 1, 1.5]
    assert (report["samples"], output["error"], output["tolerance"]) == (2, 0.25, 5e-4)
    assert output["sqnr_db"] == pytest.approx(10 * np.log10((samples**2).sum() / ((other - samples) ** 2).sum()))
    assert output["cosine"] == pytest.approx((samples * other).sum() / np.linalg.norm(samples) / np.linalg.norm(other))
    assert_error(report["result"], "output 'step0'", "0.25")
    assert compare(chain([1, 1, 1]), chain([1, 1, 1.5]), "--data", "x.npy", "--tolerance", "0.25")["agree"]


def test_layers_name_the_first_tensor_that_departs(compare, hone_cli, tmp_path):
    report = compare(chain(2, 3, 4, 5), chain(2, 3.0001, 4.1, 5), "--layers")
    assert [layer["agrees"] for layer in report["layers"]] == [True, True, False, False]
    assert report["first_departure"] == "step2"
    text = hone_cli("compare", "a.tflite", "b.tflite", "--layers", cwd=tmp_path).stdout
    assert "The first tensor that departs is 'step2'" in text


def test_a_nan_counts_where_only_one_model_has_it(compare):
    assert compare(chain([1, np.nan, 1]), chain([1, np.nan, 1]))["agree"]
    assert not compare(chain([1, np.nan, 1]), chain([1, 1, 1]))["agree"]
    assert not compare(chain([1, 1, 1]), chain([1, np.nan, 1]), "--tolerance", "1e9")["agree"]


def test_edges_are_matched_by_name_and_else_in_order(compare):
    def model(first, second, swap):
        net = Net()
        inputs = {name: net.input([2], name=name) for name in (first, second)}
        p, q = (inputs[name] for name in sorted(inputs))
        outputs = [net.binary("SUB", p, q, name=f"{min(inputs)}-"), net.binary("MUL", p, q, name=f"{min(inputs)}*")]
        return net.finish(*(outputs[::-1] if swap else outputs))

    assert compare(model("a", "b", False), model("b", "a", True))["agree"]
    assert compare(model("a", "b", False), model("c", "d", False))["agree"]
    assert not compare(model("a", "b", False), model("d", "c", False))["agree"]
    assert_error(compare(model("a", "b", False), chain(1))["result"], "has 2 inputs, but", "has 1")


def test_channels_may_come_first_in_one_model_and_last_in_the_other(compare):
    def model(shape, factors):
        return chain(factors, 2, shape=shape)

    first = model((1, 3, 4, 5), np.reshape([1, 2, 3], (3, 1, 1)))
    report = compare(first, model((1, 4, 5, 3), [1, 2, 3]), "--layers")
    assert [tensor["error"] for tensor in report["layers"] + report["outputs"]] == [0, 0, 0]
    assert not compare(first, model((1, 4, 5, 3), [1, 3, 2]))["agree"]


def test_other_shapes_are_named(compare):
    assert_error(compare(chain(1), chain(np.ones((2, 3))))["result"], "has shape [1, 3] in", "but [2, 3] in")
    assert_error(compare(chain(1), chain(1, shape=(1, 4)))["result"], "b.tflite: input 'x' takes [1, 4]")


def test_integers_are_exact_and_quantised_edges_are_real_values(compare, tmp_path):
    def shifted(amount):
        net = Net()
        return net.finish(net.binary("ADD", net.input([4], np.int32), net.ints([100_000 + amount])))

    assert not compare(shifted(0), shifted(1))["agree"]
    real = echo_model(tmp_path / "m", ([8], np.float32)).read_bytes()
    quantised = echo_model(tmp_path / "m", ([8], np.int8, Scale(0.5, 3))).read_bytes()
    assert compare(real, quantised)["agree"]
    assert compare(quantised, real)["agree"]


def rounded(step, choose=False):
    """A model whose output is its input, rounded to the step if there is one; and beside it a layer of mere noise."""
    net = Net()
    x = net.input([1, 8], name="x")
    faint = net.binary("MUL", x, net.constant(1e-4))

    def through(value, name):
        if not step:
            return net.binary("MUL", value, net.constant(1), name=name)
        return net.op("DEQUANTIZE", [net.op("QUANTIZE", [value], (np.int8, Scale(step)))], (np.float32, None), name)

    y = net.op("MAXIMUM", [through(x, "loud"), net.binary("SUB", through(faint, "faint"), net.constant(99))], name="y")
    return net.finish(net.op("ARG_MAX", [y, net.ints(1)], INT32, outputType=schema.TensorType.INT32) if choose else y)


@pytest.mark.parametrize(("step", "is_good"), [(0.0625, True), (0.5, False)])
def test_a_quantised_model_is_judged_by_sqnr_and_its_choices(compare, tmp_path, step, is_good):
    samples = np.random.default_rng(0).normal(size=(300, 8)).astype(np.float32)
    np.save(tmp_path / "x.npy", samples)
    same = (np.round(samples / step).argmax(1) == samples.argmax(1)).mean()
    report = compare(rounded(0), rounded(step), "--data", "x.npy", "--layers")
    assert (report["agree"], report["samples"], report["outputs"][0]["top1_agreement"]) == (is_good, 300, same)
    assert report["first_departure"] in ([None] if is_good else ["loud", "faint"])
    assert is_good or "should keep 20 dB" in report["result"].stderr
    report = compare(rounded(0, choose=True), rounded(step, choose=True), "--data", "x.npy")
    assert (report["agree"], report["outputs"][0]["equal_share"]) == (is_good, pytest.approx(same))
    assert not compare(rounded(0), rounded(step), "--data", "x.npy", "--tolerance", "1e-3")["agree"]


def test_models_that_are_quantised_alike_must_be_equal(compare):
    def shifted(steps, scale=0.5):
        net = Net()
        form = (np.int8, Scale(scale))
        return net.finish(net.binary("ADD", net.input([64], *form), net.constant([steps], *form), form))

    assert not compare(shifted(0), shifted(1))["agree"]
    assert compare(shifted(0), shifted(1, 0.51))["agree"]


def test_open_sizes_are_drawn_or_taken_from_the_data_or_the_other_model(compare, tmp_path):
    def shape(*arguments):
        return compare(*arguments)["outputs"][0]["shape_a"]

    open_model = chain(2, shape=(1, 1), signature=[-1, -1])
    np.save(tmp_path / "x.npy", np.ones((3, 7)))
    assert shape(open_model, open_model) == [2, 32]
    assert shape(open_model, open_model, "--data", "x.npy") == [1, 7]
    assert shape(open_model, chain(2, shape=(3, 5))) == [3, 5]
    needs_256 = chain(np.ones(256), shape=(1, 256), signature=[1, -1])
    assert shape(needs_256, needs_256) == [1, 256]


def cancelling_biases():
    """In float32 the first bias swallows the sum, so folding the second into it does change the answers."""
    net = Net()
    y = net.dense(net.op("ABS", [net.input([1, 4])]), np.eye(4), np.full(4, 1e9))
    return net.finish(net.op("SIN", [net.binary("ADD", y, net.constant(np.full(4, -1e9)), name="sum")], name="out"))


def test_a_model_whose_answers_moved_is_not_written(checked, hone_cli, tmp_path):
    output = write(tmp_path / "out.tflite", b"earlier")
    assert_error(checked(cancelling_biases()), "moved output 'out'", "first tensor that departs is 'sum'", "--no-check")
    assert_error(hone_cli("quantize", "in.tflite", "out.tflite", cwd=tmp_path), "moved output 'out'")
    assert output.read_bytes() == b"earlier"
    assert "unchecked" in succeeded(checked(cancelling_biases(), "--no-check"))
    assert "ADD" not in operators(output.read_bytes())


def test_a_model_that_needs_real_inputs_is_unchecked_without_them(checked, tmp_path):
    net = Net()
    index = net.binary("SUB", net.input([1], np.int32), net.ints([100]))
    content = net.finish(net.op("GATHER", [net.constant([1, 2]), index], axis=0))
    result = checked(content)
    assert "outputs    unchecked" in succeeded(result)
    assert "--data" in result.stderr
    assert operators((tmp_path / "out.tflite").read_bytes()) == ["SUB", "GATHER"]
    np.save(tmp_path / "x.npy", [[100], [101]])
    assert "unchanged on 2 samples" in succeeded(checked(content, "--data", "x.npy"))


def test_a_loop_that_does_not_end_on_drawn_inputs_is_given_up(checked):
    net = Program()
    condition, body = net.subgraph(), net.subgraph()
    condition.returns(condition.op("LESS", [condition.input([1]), condition.constant([100])], BOOL))
    body.returns(body.op("ABS", [body.input([1])]))
    options = schema.WhileOptionsT(condition.number, body.number)
    result = checked(net.finish(*net.node("WHILE", [net.input([1])], [net.tensor([1])], options)))
    assert "unchecked" in succeeded(result)
    assert "a WHILE did not end" in result.stderr


def test_random_operators_raise_no_alarm(checked):
    net = Net()
    noise = net.op("RANDOM_UNIFORM", [net.ints([1, 8])], (np.float32, None))
    assert "unchanged" in succeeded(checked(net.finish(net.binary("ADD", net.input([1, 8]), noise))))


@pytest.mark.parametrize("bias", [0, 1e9])
def test_choices_that_rounding_tips_raise_no_alarm_and_hide_no_fault(checked, bias):
    rng = np.random.default_rng(0)
    net = Net()
    y = net.dense(net.input([64, 16]), rng.normal(size=(64, 16)), np.full(64, bias))
    y = net.binary("ADD", y, net.constant(np.full(64, -bias)))
    y = net.binary("MUL", y, net.constant(rng.uniform(1e4, 2e4, 64)), name="scaled")
    parity = net.op("FLOOR_MOD", [net.op("CAST", [y], INT32), net.ints([2])])
    result = checked(net.finish(parity))
    if bias:
        assert_error(result, "departs is 'scaled'")
    else:
        assert "but for choices that rounding tips" in succeeded(result)


def test_other_signatures_are_checked_too(checked):
    net = Program()
    other = net.subgraph()
    x = other.input([1, 4])
    y = other.binary("ADD", other.dense(x, np.eye(4), np.full(4, 1e9)), other.constant(np.full(4, -1e9)))
    net.sign("other", {"x": x}, {"y": y}, other.returns(y))
    assert_error(checked(net.finish(net.op("NEG", [net.input([1])]))), "subgraph 1", "moved output")
