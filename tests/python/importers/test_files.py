"""What must survive reading and writing a file, checked with LiteRT's schema and runtime."""

import io
import zipfile

import numpy as np
import pytest

import hone
from nets import Net, Scale, operators, parse
from oracles import BACKENDS, assert_agree, assert_sound_file, litert, run, run_hone

X = np.float32([[-1, 2, 7, -8]])


def doubling_net():
    net = Net()
    return net, net.binary("MUL", net.input([1, 4], name="x"), net.constant([2, 2, 2, 2]), name="y")


def names(details):
    return [entry["name"] for entry in details]


@pytest.fixture(params=["plain", "optimised", "circle", "quantised"])
def rewrite(request, convert, quantize):
    """Each way in which a model of one [1, 4] input can pass through Hone."""
    return {
        "plain": lambda model: convert(model, "--no-optimize"),
        "optimised": convert,
        "circle": lambda model: convert(convert(model, suffix=".circle")),
        "quantised": lambda model: quantize(model, X),
    }[request.param]


def test_outputs_signature_and_metadata_survive(rewrite):
    net = Net()
    net.tensor([3], name="unused")
    x = net.input([1, 4], name="x")
    same = net.op("RESHAPE", [x, net.ints([1, 4])])
    m, a, z = (net.op(operator, [same], name=name) for operator, name in [("TANH", "m"), ("RELU6", "a"), ("RELU", "z")])
    net.add_signature("serve", {"features": x}, {"first": z, "second": a, "third": m})
    net.add_metadata("author", b"someone")
    written = rewrite(net.finish(z, a, m))

    assert_sound_file(written)
    interpreter = litert(written)
    assert names(interpreter.get_input_details()) == ["x"]
    assert names(interpreter.get_output_details()) == ["z", "a", "m"]
    runner = interpreter.get_signature_runner("serve")
    assert {key: port["name"] for key, port in runner.get_input_details().items()} == {"features": "x"}
    assert {key: port["name"] for key, port in runner.get_output_details().items()} == {
        "first": "z",
        "second": "a",
        "third": "m",
    }
    model = parse(written)
    assert [(entry.name, bytes(model.buffers[entry.buffer].data)) for entry in model.metadata[:1]] == [
        (b"author", b"someone")
    ]
    assert [entry.name for entry in model.metadata[1:]] in ([], [b"min_runtime_version"])


def test_inputs_keep_their_order(convert):
    net = Net()
    m, a, z = (net.input([1], name=name) for name in "maz")
    net.graph.inputs = [z, a, m]
    written = convert(net.finish(net.binary("SUB", z, m)))
    assert names(litert(written).get_input_details()) == ["z", "a", "m"]
    assert run(litert(written), [[5], [100], [2]])[0] == [3]


def test_appended_archive_survives(rewrite):
    net, y = doubling_net()
    file = io.BytesIO(net.finish(y))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    written = rewrite(file.getvalue())
    assert zipfile.ZipFile(io.BytesIO(written)).read("labels.txt") == b"cat\ndog\n"
    assert operators(written) == ["MUL"]


def test_the_same_input_gives_the_same_bytes(rewrite):
    net = Net()
    y = net.dense(net.input([1, 4]), np.arange(12).reshape(3, 4), [1, 2, 3])
    model = net.finish(net.op("RELU", [net.binary("MUL", y, net.constant([1, 2, 3]))]))
    assert rewrite(model) == rewrite(model)


def test_a_memory_plan_is_dropped_when_tensor_numbers_change(rewrite):
    net = Net()
    net.tensor([3], name="unused")
    net.add_metadata("OfflineMemoryAllocation", np.int32([1, 0, 3, -1, 0, 16]).tobytes())
    assert b"OfflineMemoryAllocation" not in rewrite(net.finish(net.op("RELU", [net.input([1, 4])])))


def test_a_memory_plan_stays_when_nothing_changes(convert):
    net = Net()
    net.add_metadata("OfflineMemoryAllocation", np.int32([1, 0, 2, 0, 16]).tobytes())
    written = convert(net.finish(net.op("RELU", [net.input([1, 4])])))
    assert [entry.name for entry in parse(written).metadata] == [b"OfflineMemoryAllocation", b"min_runtime_version"]


def test_an_unknown_dimension_stays_unknown(convert):
    net = Net()
    x = net.input([1, 4, 4, 3], signature=[-1, 4, 4, 3])
    written = convert(net.finish(net.op("PAD", [x, net.ints([[0, 0], [1, 1], [1, 1], [0, 0]])])))
    (output,) = litert(written).get_output_details()
    assert output["shape"].tolist() == [1, 6, 6, 3]
    assert output["shape_signature"].tolist() == [-1, 6, 6, 3]


@pytest.mark.parametrize("offset", [4096, 4099])
def test_weights_after_the_flatbuffer_are_read(convert, offset):
    net, y = doubling_net()
    weights = net.model.buffers[1]
    weights.data, weights.offset, weights.size = None, offset, 16
    model = net.finish(y).ljust(offset, b"\0") + np.float32([1, 2, 3, 4]).tobytes()
    expected = [np.float32([[-1, 4, 21, -32]])]
    assert_agree(run_hone(model, [X]), expected)
    assert_agree(run(litert(convert(model)), [X]), expected)
    with pytest.raises(ValueError, match="truncated"):
        hone.Interpreter(model_content=model[:-1])


def test_either_opcode_field_is_read_and_both_are_written(convert):
    for emptied in ("builtinCode", "deprecatedBuiltinCode"):
        net, y = doubling_net()
        setattr(net.model.operatorCodes[0], emptied, 0)
        (code,) = parse(convert(net.finish(y))).operatorCodes
        assert (code.builtinCode, code.deprecatedBuiltinCode) == (18, 18)


def test_operators_are_written_in_execution_order(convert):
    net = Net()
    y = net.op("RELU", [net.op("TANH", [net.op("HARD_SWISH", [net.input([1, 4])])])])
    in_order = net.finish(y)
    net.graph.operators.reverse()
    written = convert(net.finish(y), "--no-optimize")
    assert operators(written) == ["HARD_SWISH", "TANH", "RELU"]
    assert_agree(run_hone(net.finish(y), [X]), run(litert(in_order), [X]))


def test_only_a_tensor_whose_size_depends_on_data_gets_buffer_0(convert):
    net = Net()
    x, sizes = net.input([1, 4], name="x", signature=[-1, 4]), net.input([2], np.int32, name="sizes")
    written = convert(net.finish(net.op("RESHAPE", [net.op("RELU", [x]), sizes], name="y")))
    assert [tensor.name for tensor in parse(written).subgraphs[0].tensors if tensor.buffer == 0] == [b"y"]


def test_written_versions_are_those_that_the_types_need(convert):
    net = Net()
    x = net.input([1, 4, 4, 1], np.int8, Scale(1.0))
    inputs = [x, net.constant(np.ones((1, 1, 1, 1)), np.int8, Scale(1.0)), net.constant([0], np.int32, Scale(1.0))]
    y = net.op("CONV_2D", inputs, strideH=1, strideW=1)
    written = convert(net.finish(net.binary("ADD", y, x)))
    assert [code.version for code in parse(written).operatorCodes] == [3, 2]


@pytest.mark.parametrize("backend", BACKENDS)
def test_unusual_outputs_are_filled_on_every_run(backend):
    net, y = doubling_net()
    x, constant = net.graph.inputs[0], net.constant([5, 6])
    interpreter = hone.Interpreter(model_content=net.finish(constant, x, y, y), backend=backend)
    for values in (X, X + 1):
        assert_agree(run(interpreter, [values]), [np.float32([5, 6]), values, 2 * values, 2 * values])


@pytest.mark.parametrize("backend", BACKENDS)
def test_inputs_survive_a_run(backend):
    net = Net()
    y = x = net.input([1, 4])
    for _ in range(3):
        y = net.binary("ADD", net.op("RESHAPE", [y, net.ints([1, 4])]), net.constant(1))
    interpreter = hone.Interpreter(model_content=net.finish(y), backend=backend)
    run(interpreter, [X])
    interpreter.invoke()
    assert_agree([interpreter.get_tensor(x), interpreter.get_tensor(y)], [X, X + 3])
