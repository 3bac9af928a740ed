"""Calls, state, and sizes that only a run gives, beside LiteRT and with values worked out on paper."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import hone
from nets import parse
from oracles import assert_agree, litert, run, run_real
from programs import Program


@pytest.fixture
def gives(convert):
    """Runs one interpreter through a list of (inputs, expected outputs): LiteRT and Hone, as built and as written."""

    def check(model, runs):
        for content in (model, convert(model)):
            for interpreter in (litert(content), hone.Interpreter(model_content=content)):
                for inputs, expected in runs:
                    assert [output.tolist() for output in run(interpreter, inputs)] == expected, type(interpreter)

    return check


def branches(else_step):
    net = Program()
    taken, other = net.subgraph(), net.subgraph()
    taken.returns(taken.binary("MUL", taken.input([2]), taken.constant([10])))
    other.returns(else_step(other, other.input([2])))
    inputs = [net.input([1], np.bool_), net.input([2])]
    (y,) = net.node("IF", inputs, [net.tensor([2])], schema.IfOptionsT(taken.number, other.number))
    return net.finish(net.op("RELU", [y]))


def test_if_runs_one_branch(gives):
    gives(branches(lambda _, x: x), [([[True], [1, -2]], [[10, 0]]), ([[False], [1, -2]], [[1, 0]])])


def test_the_branches_of_an_if_may_differ_in_shape(gives):
    model = branches(lambda net, x: net.op("CONCATENATION", [x, x], axis=0))
    gives(model, [([[False], [1, 2]], [[1, 2, 1, 2]]), ([[True], [1, 2]], [[10, 20]])] * 2)


def counted_loop(step):
    net = Program()
    _, *results = net.loop([net.input([1], np.int32), net.input([2]), net.input([2])], [[1], [2], [2]], step)
    return net.finish(*results)


def test_while_passes_its_values_on_all_at_once(gives):
    fibonacci = counted_loop(lambda net, a, b: (b, net.binary("ADD", a, b)))
    gives(fibonacci, [([[5], [0, 2], [1, 1]], [[5, 11], [8, 18]]), ([[0], [0, 2], [1, 1]], [[0, 2], [1, 1]])])


def test_a_loop_may_grow_a_tensor_whose_buffer_in_the_file_is_then_0(gives, convert):
    model = counted_loop(lambda net, a, b: (net.op("CONCATENATION", [a, b], axis=0), net.op("RELU", [b])))
    gives(
        model,
        [([[2], [1, 2], [3, -4]], [[1, 2, 3, -4, 3, 0], [3, 0]]), ([[1], [1, 2], [3, 4]], [[1, 2, 3, 4], [3, 4]])],
    )
    graph = parse(convert(model)).subgraphs[0]
    assert graph.tensors[graph.outputs[0]].buffer == 0
    assert all(graph.tensors[index].buffer != 0 for index in graph.inputs)


def test_a_composite_runs_its_decomposition(gives):
    net = Program()
    inner = net.subgraph()
    inner.returns(inner.binary("ADD", inner.input([2]), inner.constant([1, 2])))
    options = schema.StableHLOCompositeOptionsT("test.shift", inner.number, [0, 0, 1])
    gives(
        net.finish(*net.node("STABLEHLO_COMPOSITE", [net.input([2])], [net.tensor([2])], options)),
        [([[1, 1]], [[2, 3]])],
    )


def accumulator():
    """Adds its input to a variable that starts at 100. A second signature only reads it."""
    net = Program()
    start, reader = net.subgraph(), net.subgraph()
    start.assign(start.variable("sum"), start.constant([100]))
    start.returns()
    for graph in (net, reader):
        graph.node("CALL_ONCE", [], [], schema.CallOnceOptionsT(start.number))
    handle, x = net.variable("sum"), net.input([1])
    total = net.binary("ADD", net.read(handle, [1]), x)
    net.assign(handle, total)
    factor = reader.input([1])
    scaled = reader.binary("MUL", reader.read(reader.variable("sum"), [1]), factor)
    net.sign("add", {"x": x}, {"total": total})
    net.sign("read", {"factor": factor}, {"scaled": scaled}, reader.returns(scaled))
    return net.finish(total)


def test_a_resource_variable_lasts_over_runs_and_is_initialised_once(gives):
    gives(accumulator(), [([[1]], [[101]]), ([[2]], [[103]])])


def test_a_reset_covers_resource_variables():
    interpreter = hone.Interpreter(model_content=accumulator())
    assert [run(interpreter, [[1]])[0].item() for _ in range(2)] == [101, 102]
    interpreter.reset_all_variables()
    assert run(interpreter, [[1]])[0].item() == 101


@pytest.mark.parametrize("load", [litert, lambda content: hone.Interpreter(model_content=content)])
def test_signatures_share_their_variables(load):
    interpreter = load(accumulator())
    assert interpreter.get_signature_list() == {
        "add": {"inputs": ["x"], "outputs": ["total"]},
        "read": {"inputs": ["factor"], "outputs": ["scaled"]},
    }
    add, read = interpreter.get_signature_runner("add"), interpreter.get_signature_runner("read")
    assert add(x=np.float32([5]))["total"].tolist() == [105]
    assert read(factor=np.float32([1, 2]))["scaled"].tolist() == [105, 210]
    for misuse in (interpreter.get_signature_runner, lambda: add(y=np.float32([5])), add):
        with pytest.raises(ValueError):
            misuse()


def test_a_variable_that_was_never_assigned_is_an_error():
    net = Program()
    interpreter = hone.Interpreter(model_content=net.finish(net.read(net.variable("v"), [1])))
    with pytest.raises(RuntimeError, match=r"READ_VARIABLE.*before it is assigned"):
        run(interpreter, [])


def test_a_layer_follows_sizes_that_arrive_as_data():
    net = Program()
    image = net.op("RESHAPE", [net.input([24]), net.input([4], np.int32)])
    y = net.conv(image, np.arange(36).reshape(2, 3, 3, 2) / 9, [1, 2])
    model = net.finish(net.op("RELU", [y]), net.op("SHAPE", [y], (np.int32, None), outType=schema.TensorType.INT32))
    ours = hone.Interpreter(model_content=model)
    for shape in ([1, 3, 4, 2], [1, 3, 4, 2], [2, 1, -1, 2], [1, 12, 1, 2]):
        inputs = [np.linspace(-1, 1, 24), shape]
        assert_agree(run(ours, inputs), run(litert(model), inputs))
        assert (
            ours.get_output_details()[0]["shape"].tolist()
            == ours.get_tensor(ours.get_output_details()[1]["index"]).tolist()
        )
    with pytest.raises(RuntimeError, match=r"RESHAPE.*24 elements"):
        run(ours, [np.zeros(24), [5, 1, 1, 2]])


@pytest.mark.parametrize(("callee", "cause"), [(0, "cycle of calls"), (7, "subgraph index 7 is out of range")])
def test_a_bad_call_is_refused_at_load(callee, cause):
    net = Program()
    net.node("CALL_ONCE", [], [], schema.CallOnceOptionsT(callee))
    with pytest.raises(ValueError, match=cause):
        hone.Interpreter(model_content=net.finish())


def test_unregistered_operators_are_written_unchanged_and_all_named_at_once(convert):
    net = Program()
    inner = net.subgraph()
    inner.returns(*inner.node("CUSTOM", [inner.input([2])], [inner.tensor([2])], custom="Inner"))
    inner.graph.operators[0].customOptions = list(b"kept")
    (x,) = net.node("CUSTOM", [net.input([2])], [net.tensor([2])], custom="Outer")
    y = net.node("IF", [net.input([1], np.bool_), x], [net.tensor([2])], schema.IfOptionsT(inner.number, inner.number))
    written = convert(net.finish(*y))
    assert bytes(parse(written).subgraphs[1].operators[0].customOptions) == b"kept"
    with pytest.raises(RuntimeError, match=r"(?s)'Outer' is not supported.*subgraph 1.*'Inner' is not supported"):
        hone.Interpreter(model_content=written).allocate_tensors()


def test_converting_an_endless_loop_ends(convert):
    net = Program()
    condition, body = net.subgraph(), net.subgraph()
    condition.input([1])
    options = schema.WhileOptionsT(
        condition.returns(condition.constant([True], np.bool_)), body.returns(body.input([1]))
    )
    assert (
        len(parse(convert(net.finish(*net.node("WHILE", [net.input([1])], [net.tensor([1])], options)))).subgraphs) == 3
    )


def test_a_seeded_stream_goes_on_when_its_shape_arrives_as_data():
    net = Program()
    options = schema.RandomOptionsT(1, 2)
    model = net.finish(*net.node("RANDOM_UNIFORM", [net.input([1], np.int32)], [net.tensor([4])], options))
    ours, theirs = hone.Interpreter(model_content=model), litert(model)
    draws = [run(ours, [[4]])[0].tolist() for _ in range(3)]
    assert draws == [run(theirs, [[4]])[0].tolist() for _ in range(3)]
    assert draws[0] != draws[1]


def test_a_node_that_needs_one_value_of_the_run_still_follows_the_others(gives):
    net = Program()
    model = net.finish(net.op("TILE", [net.input([2]), net.input([1], np.int32)]))
    gives(model, [([[1, 2], [2]], [[1, 2, 1, 2]]), ([[3, 4], [2]], [[3, 4, 3, 4]]), ([[3, 4], [1]], [[3, 4]])])


def size_of(net, x):
    return net.binary("ADD", net.op("SHAPE", [x], (np.int32, None), outType=schema.TensorType.INT32), net.ints([0]))


def test_a_branch_is_not_rewritten_for_shapes_that_it_is_not_called_with(gives):
    net = Program()
    inner = net.subgraph()
    x = inner.input([1])
    inner.returns(inner.op("RELU", [inner.op("RESHAPE", [x, inner.ints([-1])])]), size_of(inner, x))
    inputs, results = [net.input([1], np.bool_), net.input([3])], [net.tensor([3]), net.tensor([1], np.int32)]
    model = net.finish(*net.node("IF", inputs, results, schema.IfOptionsT(inner.number, inner.number)))
    gives(model, [([[True], [1, -2, 3]], [[1, 0, 3], [3]])])


def test_a_loop_s_body_is_not_rewritten_for_the_shapes_of_its_first_turn(convert):
    net = Program()
    inputs = [net.input([1], np.int32), net.input([1]), net.input([1], np.int32)]
    *_, size = net.loop(
        inputs, [[1]] * 3, lambda body, a, _: (body.op("CONCATENATION", [a, a], axis=0), size_of(body, a))
    )
    model = net.finish(size)
    for content in (model, convert(model)):
        assert run(hone.Interpreter(model_content=content), [[3], [1], [0]])[0].tolist() == [4]


def test_a_model_with_state_is_quantised_around_it(quantize):
    quantized = hone.Interpreter(
        model_content=quantize(accumulator(), np.float32([[0], [27], [0]]), "--input-type=float32")
    )
    assert [run_real(quantized, [[10]])[0].item() for _ in range(2)] == pytest.approx([110, 120], abs=1)


def test_quantising_keeps_the_values_of_a_variable_tensor_for_its_other_readers(quantize):
    net = Program()
    state = net.tensor([1, 1])
    net.graph.tensors[state].isVariable = True
    inputs = [net.input([1, 1]), net.constant([[1]]), net.constant([[0.5]]), net.constant([0]), state]
    (y,) = net.node("RNN", inputs, [net.tensor([1, 1])], schema.RNNOptionsT())
    model = quantize(net.finish(net.binary("ADD", y, state), state), np.float32([[[1]], [[2]]]))
    interpreter = hone.Interpreter(model_content=model)
    for expected in ([2, 1], [3, 1.5]):
        assert np.ravel(run_real(interpreter, [[[1]]])) == pytest.approx(expected, abs=0.05)


def test_sizes_that_arrive_as_data_are_quantised(quantize):
    net = Program()
    x = net.input([4])
    places = net.op("WHERE", [net.op("GREATER", [x, net.constant([0])], (np.bool_, None))], (np.int64, None))
    model = quantize(net.finish(net.op("RELU", [net.op("GATHER_ND", [x, places])])), np.float32([[-2, 2, 1, -1]]))
    assert run_real(hone.Interpreter(model_content=model), [[1, -1, -2, 2]])[0] == pytest.approx([1, 2], abs=0.02)


def test_an_unsupported_node_that_only_a_signature_needs_is_refused():
    net = Program()
    x = net.input([64])
    net.sign("mixed", {"x": x}, {"y": net.binary("ADD", x, net.constant(np.zeros(64), np.int8))})
    runner = hone.Interpreter(model_content=net.finish(x)).get_signature_runner()
    with pytest.raises(RuntimeError, match=r"ADD from \(FLOAT32, INT8\) to \(FLOAT32\) is not supported"):
        runner(x=np.zeros(64, np.float32))


def test_the_result_of_a_call_stays_resizable_when_it_is_written(convert):
    net = Program()
    branch = net.subgraph()
    branch.returns(branch.op("RELU", [branch.input([1])]))
    inputs = [net.input([1], np.bool_), net.input([1], signature=[-1])]
    (y,) = net.node("IF", inputs, [net.tensor([1])], schema.IfOptionsT(branch.number, branch.number))
    size = net.op("SHAPE", [y], (np.int32, None), outType=schema.TensorType.INT32)
    interpreter = hone.Interpreter(model_content=convert(net.finish(net.binary("ADD", size, size))))
    interpreter.resize_tensor_input(inputs[1], [3])
    assert run(interpreter, [[True], [1, 2, 3]])[0].tolist() == [6]


def test_a_constant_too_large_to_fold_meets_the_limit_on_memory():
    net = Program()
    zeros = [net.op("FILL", [net.ints([2**31 - 1]), net.constant(value)], (np.float32, None)) for value in (0, 1)]
    model = net.finish(net.op("SUM", [net.binary("ADD", *zeros), net.ints([0])]))
    with pytest.raises(RuntimeError, match="the limit is 8192 MiB"):
        hone.Interpreter(model_content=model).allocate_tensors()
