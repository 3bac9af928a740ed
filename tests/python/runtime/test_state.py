"""State that is updated in place gives what copying gives: declared pairs, resource variables and loops."""

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import CallOnceOptionsT

import hone
from onnx_nets import OnnxNet, run_onnxruntime
from oracles import MODEL_TOLERANCE, assert_agree, run
from programs import Program
from test_dynamic_shapes import decoder, decoder_inputs

BACKENDS = ["cpu", "reference", "cpu,reference"]


def indices(ports):
    return {port["name"]: port["index"] for port in ports}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("batch", [1, 2])
def test_a_declared_cache_grows_from_run_to_run(batch, backend):
    model, rng = decoder(), np.random.default_rng(0)
    state = {port.name: port.name.replace("present", "past") for port in model.graph.output[1:]}
    interpreter = hone.Interpreter(model_content=model.SerializeToString(), state=state, backend=backend)
    inputs, outputs = indices(interpreter.get_input_details()), indices(interpreter.get_output_details())
    for restart in range(2):
        cache = decoder_inputs(rng, batch, 1, 0)[3:]
        if not restart:
            for name in state.values():
                interpreter.resize_tensor_input(inputs[name], cache[0].shape)
        for turn, tokens in enumerate([3, 1, 1, 1, 1, 1, 20, 1, 1, 7, 1]):
            feed = decoder_inputs(rng, batch, tokens, cache[0].shape[2])[:3]
            for index, values in zip(inputs.values(), feed, strict=False):
                interpreter.resize_tensor_input(index, values.shape)
            interpreter.allocate_tensors()
            for index, values in zip(inputs.values(), feed, strict=False):
                interpreter.set_tensor(index, values)
            interpreter.invoke()
            expected, *cache = run_onnxruntime(model, [*feed, *cache])
            assert_agree([interpreter.get_tensor(next(iter(outputs.values())))], [expected], MODEL_TOLERANCE)
            # Looking at the cache makes it dense, so most turns leave it alone.
            for ports, names in ((outputs, state), (inputs, state.values())) if turn % 4 == 2 else ():
                assert_agree([interpreter.get_tensor(ports[name]) for name in names], cache, MODEL_TOLERANCE)
        interpreter.reset_all_variables()


def test_state_can_be_set_and_grows_with_no_resize():
    net = OnnxNet()
    log = net.Concat(net.input("log", [2, "length"]), net.input("x", [2, 1]), axis=1, outputs=["longer"])
    total = net.Add(net.input("total", [2, 1]), net.ReduceSum(log, [1]), outputs=["larger"])
    content = net.model(log, total).SerializeToString()
    interpreter = hone.Interpreter(model_content=content, state={"longer": "log", "larger": "total"})
    inputs = indices(interpreter.get_input_details())
    interpreter.allocate_tensors()
    interpreter.set_tensor(inputs["log"], np.float32([[10], [20]]))
    interpreter.set_tensor(inputs["x"], np.float32([[1], [2]]))
    for _ in range(3):
        interpreter.invoke()
    assert interpreter.get_tensor(inputs["log"]).tolist() == [[10, 1, 1, 1], [20, 2, 2, 2]]
    assert interpreter.get_tensor(inputs["total"]).tolist() == [[11 + 12 + 13], [22 + 24 + 26]]
    assert interpreter.get_tensor(inputs["x"]).tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("state", "message"),
    [({"z": "x"}, "no output 'z'"), ({"y": "n"}, "differ in type"), ({"y": "x", "w": "x"}, "named twice")],
)
def test_a_pair_that_cannot_be_state_is_named(state, message):
    net = OnnxNet()
    x, n = net.input("x", [2]), net.input("n", [2], np.int32)
    model = net.model(net.Neg(x, outputs=["y"]), net.Add(x, net.Cast(n, to=1), outputs=["w"]))
    with pytest.raises(RuntimeError, match=message):
        hone.Interpreter(model_content=model.SerializeToString(), state=state).allocate_tensors()


def updated(net, whole, part, corner):
    return net.op("DYNAMIC_UPDATE_SLICE", [whole, part, corner])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("reads_late", [False, True])
def test_readers_of_the_old_contents_see_them(reads_late, backend):
    net = Program()
    cache, row, corner = net.input([3, 2], name="cache"), net.input([1, 2]), net.input([2], np.int32)
    flat = net.op("RESHAPE", [cache, net.ints([6])])
    newer = net.op("DYNAMIC_UPDATE_SLICE", [cache, row, corner], name="newer")
    old = net.op("RESHAPE", [cache, net.ints([6])]) if reads_late else flat
    change = net.binary("SUB", net.op("RESHAPE", [newer, net.ints([6])]), old)
    interpreter = hone.Interpreter(model_content=net.finish(newer, change), state={"newer": "cache"}, backend=backend)
    interpreter.allocate_tensors()
    changes = []
    for values, at in (([1, 2], 0), ([3, 4], 2), ([7, 7], 0)):
        interpreter.set_tensor(row, np.float32([values]))
        interpreter.set_tensor(corner, np.int32([at, 0]))
        interpreter.invoke()
        changes.append(interpreter.get_tensor(change).tolist())
    assert changes == [[1, 2, 0, 0, 0, 0], [0, 0, 0, 0, 3, 4], [6, 5, 0, 0, 0, 0]]
    assert interpreter.get_tensor(cache).tolist() == [[7, 7], [0, 0], [3, 4]]


def test_an_input_that_is_no_state_stays_as_it_was():
    net = Program()
    cache = net.input([3])
    interpreter = hone.Interpreter(model_content=net.finish(updated(net, cache, net.constant([9]), net.ints([1]))))
    assert run(interpreter, [[1, 2, 3]])[0].tolist() == [1, 9, 3]
    assert interpreter.get_tensor(cache).tolist() == [1, 2, 3]


def variable_model(update, signature):
    """A second signature only reads the variable."""

    def read(graph, handle):
        value = graph.read(handle, [2, 2])
        graph.graph.tensors[value].shapeSignature = signature
        return value

    net = Program()
    start, reader = net.subgraph(), net.subgraph()
    start.assign(start.variable("v"), start.constant([[1, 2], [3, 4]]))
    start.returns()
    for graph in (net, reader):
        graph.node("CALL_ONCE", [], [], CallOnceOptionsT(start.number))
    handle, x = net.variable("v"), net.input([2, 1])
    net.assign(handle, update(net, read(net, handle), x))
    sums = net.op("SUM", [read(net, handle), net.ints([1])])
    whole = reader.op("NEG", [read(reader, reader.variable("v"))])
    net.sign("update", {"x": x}, {"sums": sums})
    net.sign("read", {}, {"whole": whole}, reader.returns(whole))
    return net.finish(sums)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("appends", [False, True])
def test_a_variable_is_updated_without_an_assignment(appends, backend):
    def update(net, old, x):
        return net.op("CONCATENATION", [old, x], axis=1) if appends else updated(net, old, x, net.ints([0, 1]))

    interpreter = hone.Interpreter(model_content=variable_model(update, [2, -1] if appends else None), backend=backend)
    write, read = interpreter.get_signature_runner("update"), interpreter.get_signature_runner("read")
    expected = np.float32([[1, 2], [3, 4]])
    for turn in range(12):
        x = np.float32([[turn], [10 * turn]])
        expected = np.hstack([expected if appends else expected[:, :1], x])
        assert write(x=x)["sums"].tolist() == expected.sum(1).tolist()
        if turn % 3 == 2:
            assert read()["whole"].tolist() == (-expected).tolist()
    run(interpreter, [x])
    assert "ASSIGN_VARIABLE" not in [node["operator"] for node in interpreter.get_placement() if node["subgraph"] == 0]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_loop_appends_along_an_inner_axis_while_it_reads_what_it_has(backend):
    def step(net, rows):
        return [net.op("CONCATENATION", [rows, net.op("SUM", [rows, net.ints([1])], keepDims=True)], axis=1)]

    def blind_step(net, rows, column):
        return [net.op("CONCATENATION", [rows, column], axis=1), net.binary("ADD", column, column)]

    net = Program()
    count, start = net.input([1], np.int32), net.input([2, 1])
    _, sums = net.loop([count, start], [[1], [2, 1]], step)
    _, doubles, _ = net.loop([count, start, start], [[1], [2, 1], [2, 1]], blind_step)
    interpreter = hone.Interpreter(model_content=net.finish(sums, doubles), backend=backend)
    for turns in (5, 0, 18, 1):
        expected = np.outer([1, 3], [1, *2 ** np.arange(turns)]).tolist()
        assert [result.tolist() for result in run(interpreter, [[turns], [[1], [3]]])] == [expected, expected]
