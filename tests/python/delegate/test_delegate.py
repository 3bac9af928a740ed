"""How the delegate shares a graph with LiteRT: partitions, resizes, state, control flow and options."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

import hone
import pattern_cases
import test_control_flow as control
from delegated import WHOLE, Report, delegated, report
from nets import Net
from oracles import assert_agree, litert, random_inputs, run, run_at_sizes, run_resized
from programs import Program

RESOLVERS = [OpResolverType.BUILTIN_REF, OpResolverType.AUTO]
INT32, BOOL = (np.int32, None), (np.bool_, None)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def conv(net, x, channels=3, name=None):
    return net.conv(x, normal(channels, 3, 3, 3) / 5, normal(channels), name=name)


def check(model, capfd, **options):
    """Compares two runs with LiteRT's, and returns what the delegate has said."""
    ours, rng = delegated(model, **options), np.random.default_rng(0)
    for _ in range(2):
        inputs = random_inputs(model, rng)
        assert_agree(run(ours, inputs), run(litert(model), inputs))
    return report(capfd)


def halves(net, *shape):
    return net.op("DEQUANTIZE", [net.constant(normal(*shape), np.float16)], (np.float32, None))


def shared_halves():
    """Nodes 2, 3 and 4 all read the weights and bias that nodes 0 and 1 widen."""
    net = Net()
    x, operands = net.input([1, 5, 5, 3]), [halves(net, 3, 3, 3, 3), halves(net, 3)]
    for name in ("first", "second", "third"):
        x = net.op("CONV_2D", [x, *operands], name=name, strideH=1, strideW=1)
    return net.finish(x)


def test_float16_weights_leave_one_partition(capfd):
    assert check(shared_halves(), capfd) == WHOLE


@pytest.mark.parametrize("resolver", RESOLVERS)
@pytest.mark.parametrize(("excluded", "partitions"), [("first", 1), ("second", 2), ("third", 1), ("DEQUANTIZE", 1)])
def test_one_dequantize_feeds_both_sides(excluded, partitions, resolver, capfd):
    said = check(shared_halves(), capfd, resolver=resolver, exclude=excluded)
    assert (said.partitions, said.warnings) == ([partitions], [])


@pytest.mark.parametrize("excluded", ["DEQUANTIZE", "TANH"])
def test_widened_values_are_constants_wherever_their_node_runs(excluded, capfd):
    """A RANGE of values that are not constants would have no size before the run."""
    net = Net()
    bounds = [net.op("DEQUANTIZE", [net.constant(value, np.float16)], (np.float32, None)) for value in (0, 5, 1)]
    x = net.op("TANH", [net.op("NEG", [net.input([1])])])
    model = net.finish(net.binary("ADD", x, net.op("RANGE", bounds)))
    interpreter = delegated(model, exclude=excluded)
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape"].tolist() == [5]
    assert check(model, capfd, exclude=excluded).warnings == []


def test_weights_that_only_litert_reads_stay_with_it(capfd):
    said = check(shared_halves(), capfd, exclude="conv_2d")
    assert said.partitions == [0]
    assert said.left[0] == ("DEQUANTIZE", "only nodes that stay read its constant result")


def test_a_folded_output_is_filled(capfd):
    net = Net()
    x, weights = net.input([3]), halves(net, 3)
    model = net.finish(weights, net.op("SHAPE", [x], INT32, outType=2), net.binary("ADD", x, weights))
    assert check(model, capfd) == WHOLE


def test_a_comparison_with_a_scalar_runs(capfd):
    net = Net()
    model = net.finish(net.op("GREATER", [conv(net, net.input([1, 4, 4, 3])), net.constant(0.5)], BOOL))
    assert check(model, capfd) == WHOLE


def test_a_node_that_hone_cannot_prepare_stays_with_litert(capfd):
    net = Net()
    deep = net.op("RESHAPE", [conv(net, net.input([1, 4, 4, 3])), net.ints([1] * 8 + [48])])
    said = check(net.finish(deep), capfd)
    assert said == Report([1], [("RESHAPE", "its output has rank 9; the limit is 8")], [])


def test_a_type_that_hone_lacks_stays_with_litert(capfd):
    net = Net()
    words, picked = net.input([2]), net.tensor()
    model_input = net.input([2], np.int32)
    net.op("GATHER", [words, net.op("NEG", [model_input])], axis=0)
    net.graph.operators[-1].outputs = [picked]
    for tensor in (words, picked):
        net.graph.tensors[tensor].type = schema.TensorType.STRING
    interpreter = delegated(net.finish(picked))
    assert run(interpreter, [[b"a", b"bc"], [-1, 0]])[0].tolist() == [b"bc", b"a"]
    assert report(capfd) == Report([1], [("GATHER", "tensor 0 't0': element type STRING is not supported")], [])


@pytest.mark.parametrize("resolver", [*RESOLVERS, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES])
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_litert_runs_a_partition_whose_new_shapes_hone_refuses(resolver, is_dynamic, capfd):
    net = Net()
    y, other = net.input([1, 6, 6, 3]), net.input([2])
    for _ in range(40):
        y = net.op("TANH", [conv(net, y)])
    if is_dynamic:
        y = net.op("GATHER_ND", [y, net.op("WHERE", [net.op("GREATER", [y, net.constant(0)], BOOL)], (np.int64, None))])
    shape = net.op("SHAPE", [y], INT32, outType=2)
    model = net.finish(net.op("COS", [y]), shape, net.op("RELU", [net.op("NEG", [other])]))
    interpreter = delegated(model, resolver, exclude="COS")
    assert report(capfd).partitions == [1]
    warnings = []
    for side, rank in [(6, 1), (6, 9), (4, 10), (5, 2), (7, 9)]:
        inputs = [normal(1, side, side, 3), normal(*[2] * rank)]
        theirs = litert(model)
        for either in (interpreter, theirs):
            for details, values in zip(either.get_input_details(), inputs, strict=True):
                either.resize_tensor_input(details["index"], values.shape)
        for scale in (1, -2):
            scaled = [values * scale for values in inputs]
            assert_agree(run(interpreter, scaled), run(theirs, scaled), 1e-3)
        warnings += report(capfd).warnings
    assert warnings[0] == "input 't1': rank 9 is past the limit of 8; LiteRT's kernels run its partition"


def test_shapes_that_nobody_takes_are_an_error_that_a_resize_mends(capfd):
    net = Net()
    x, y = net.input([2]), net.input([2])
    interpreter = delegated(net.finish(net.binary("ADD", net.op("COS", [x]), y, name="sum")), exclude="COS")
    interpreter.resize_tensor_input(y, [3])
    with pytest.raises(RuntimeError, match=r"hone: node 1 'sum' \(ADD\): .*broadcast"):
        interpreter.allocate_tensors()
    interpreter.resize_tensor_input(x, [3])
    assert run(interpreter, [[0, 0, 0], [1, 2, 3]])[0].tolist() == [2, 3, 4]
    assert report(capfd).warnings == []


def test_bad_data_is_an_error_that_names_the_node():
    net = Net()
    table = net.op("COS", [net.input([3])])
    model = net.finish(net.op("GATHER", [table, net.input([1], np.int32)], name="pick", axis=0))
    interpreter = delegated(model, exclude="COS")
    with pytest.raises(RuntimeError, match=r"node 1 'pick' \(GATHER\): index 3 is outside"):
        run(interpreter, [[0, 0, 0], [3]])
    assert run(interpreter, [[0, 0, 0], [2]])[0].tolist() == [1]


def test_hone_goes_on_after_sizes_that_nobody_takes(capfd):
    net = Net()
    interpreter = delegated(net.finish(net.op("RESHAPE", [net.input([6]), net.input([2], np.int32)])))
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"RESHAPE.*6 elements"):
            run(interpreter, [np.arange(6), [4, 2]])
        assert run(interpreter, [np.arange(6), [3, 2]])[0].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert report(capfd) == WHOLE


def test_litert_runs_sizes_that_arrive_as_data_and_that_hone_refuses(capfd):
    net = Net()
    model = net.finish(net.op("NEG", [net.op("RESHAPE", [net.op("NEG", [net.input([6])]), net.input([2], np.int32)])]))
    interpreter = delegated(model)
    for sizes in ([2, 3], [1] * 8 + [6], [3, 2] + [1] * 7, [3, 2]):
        interpreter.resize_tensor_input(interpreter.get_input_details()[1]["index"], [len(sizes)])
        assert_agree(run(interpreter, [np.arange(6), sizes]), [np.arange(6, dtype=np.float32).reshape(sizes)])
    (warning,) = report(capfd).warnings
    assert "rank 9" in warning


def test_an_output_that_also_feeds_a_node_is_written(capfd):
    net = Net()
    a = conv(net, net.input([1, 4, 4, 3]))
    assert check(net.finish(a, net.pool("MAX_POOL_2D", a, (2, 2))), capfd) == WHOLE


def test_outputs_that_are_reshapes_of_an_input_and_of_each_other(capfd):
    net = Net()
    x = net.input([2, 3])
    y = net.op("NEG", [x])
    assert check(net.finish(x, y, *(net.op("RESHAPE", [z, net.ints([6])]) for z in (x, y, y))), capfd) == WHOLE


def test_nothing_splits_a_graph_needlessly(capfd):
    net = Net()
    x = conv(net, net.input([1, 4, 4, 3]))
    total = net.op("SUM", [net.constant(normal(5, 3)), net.ints([0])], keepDims=False)
    assert check(net.finish(conv(net, net.binary("MUL", net.binary("DIV", x, x), total))), capfd) == WHOLE


def three_parts():
    net = Net()
    x = net.op("COS", [net.op("NEG", [net.input([1, 4, 4, 3])])], name="a wave")
    x = net.op("COS", [conv(net, x)])
    return net.finish(net.op("ABS", [net.op("TANH", [x])]))


@pytest.mark.parametrize(
    ("exclude", "left"),
    [("COS", ["COS", "COS"]), ("a wave", ["COS"]), (" #0 , abs", ["NEG", "ABS"]), ("", []), ("SIN,#99", [])],
)
def test_excluded_nodes_stay_with_litert(exclude, left, capfd):
    said = check(three_parts(), capfd, exclude=exclude)
    assert said.operators == left
    assert all(reason.startswith("it is excluded by '") for _, reason in said.left)


@pytest.mark.parametrize(
    ("limit", "partitions", "left"), [(0, 3, []), (3, 3, []), (2, 2, ["NEG"]), (1, 1, ["NEG", "TANH", "ABS"])]
)
def test_a_limit_keeps_the_largest_partitions_and_0_is_none(limit, partitions, left, capfd):
    options = {"exclude": "COS", "max_partitions": limit}
    said = check(three_parts(), capfd, **options)
    assert [operator for operator in said.operators if operator != "COS"] == left
    assert said.partitions == [partitions]
    nodes = delegated(three_parts(), **options)._get_ops_details()
    assert [node["op_name"] for node in nodes].count("DELEGATE") == partitions


@pytest.mark.parametrize("resolver", RESOLVERS)
@pytest.mark.parametrize("exclude", ["", "WHERE", "GATHER_ND", "NEG"])
def test_a_tensor_of_run_time_size_disables_nothing(exclude, resolver, capfd):
    net = Net()
    y = conv(net, net.input([1, 4, 4, 3]))
    places = net.op("WHERE", [net.op("GREATER", [y, net.input([1])], BOOL)], (np.int64, None))
    model = net.finish(y, net.op("TANH", [net.op("NEG", [net.op("GATHER_ND", [y, places])])]))
    interpreter = delegated(model, resolver, exclude=exclude)
    for threshold in (0, 1, 99, -99, 0):
        inputs = [normal(1, 4, 4, 3), [threshold]]
        assert_agree(run(interpreter, inputs), run(litert(model), inputs))
    said = report(capfd)
    assert (said.operators, said.warnings) == ([exclude] if exclude else [], [])


@pytest.mark.parametrize("resolver", RESOLVERS)
@pytest.mark.parametrize("exclude", ["", "SHAPE", "RESHAPE", "TANH"])
def test_partitions_and_shape_arithmetic_follow_resizes(exclude, resolver, capfd):
    """The stated side of 1 is too small for the pool."""
    net = Net()
    y = net.pool("MAX_POOL_2D", conv(net, net.input([1, 1, 1, 3], signature=[-1, -1, -1, 3])), (3, 3))
    y = conv(net, net.op("TANH", [y]))
    sizes = net.op("REVERSE_V2", [net.op("SHAPE", [y], INT32, outType=2), net.ints([0])])
    model = net.finish(net.op("NEG", [net.op("RESHAPE", [y, sizes])]))
    interpreter = delegated(model, resolver, exclude=exclude)
    for shape in [(1, 5, 5, 3), (2, 30, 17, 3), (1, 3, 4, 3), (1, 5, 5, 3)]:
        inputs = [normal(*shape)]
        assert_agree(run_at_sizes(interpreter, inputs), run_resized(model, inputs))
    said = report(capfd)
    assert said.warnings == []
    assert all("excluded" in reason or "constant" in reason for _, reason in said.left)


def test_state_lives_in_litert_and_is_reset_there(capfd):
    model, inputs = pattern_cases.model_of(pattern_cases.lstm), [normal(2, 3, 3)]
    ours, theirs = delegated(model), litert(model)
    states = theirs._get_ops_details()[0]["inputs"][-2:]
    first = run(litert(model), inputs)
    for _ in range(2):
        last = run(ours, inputs)
        assert_agree(last, run(theirs, inputs))
        assert_agree(*([either.get_tensor(index) for index in states] for either in (ours, theirs)))
    assert not np.allclose(last[0], first[0])
    ours.reset_all_variables()
    assert_agree(run(ours, inputs), first)
    assert report(capfd) == WHOLE


@pytest.mark.parametrize("resolver", RESOLVERS)
@pytest.mark.parametrize(
    "test",
    [
        control.test_if_runs_one_branch,
        control.test_the_branches_of_an_if_may_differ_in_shape,
        control.test_while_passes_its_values_on_all_at_once,
        control.test_a_composite_runs_its_decomposition,
        control.test_a_resource_variable_lasts_over_runs_and_is_initialised_once,
    ],
)
def test_litert_calls_graphs_that_hone_runs(test, resolver, capfd):
    def gives(model, runs):
        interpreter = delegated(model, resolver)
        for inputs, expected in runs:
            assert [output.tolist() for output in run(interpreter, inputs)] == expected

    test(gives)
    said = report(capfd)
    assert {reason for _, reason in said.left} == {"LiteRT calls the graphs and holds the resources"}
    assert sum(said.partitions[1:]) > 0
    assert said.warnings == []


def test_a_loop_may_grow_a_tensor(capfd):
    model = control.counted_loop(lambda net, a, b: (net.op("CONCATENATION", [a, b], axis=0), net.op("RELU", [b])))
    interpreter = delegated(model, exclude="#0")
    for turns in (3, 0, 5, 1):
        inputs = [[turns], [1, 2], [3, -4]]
        assert_agree(run(interpreter, inputs), run(litert(model), inputs))
    assert report(capfd) == Report([0, 1, 1], [("WHILE", "it is excluded by '#0'")], [])


def test_each_signature_is_delegated_and_resized(capfd):
    net = Program()
    other = net.subgraph()
    x, z = net.input([1]), other.input([1])
    y, w = net.op("NEG", [x]), other.binary("MUL", z, other.constant([3]))
    net.sign("negate", {"x": x}, {"y": y})
    net.sign("triple", {"x": z}, {"y": w}, other.returns(w))
    interpreter = delegated(net.finish(y))
    for values in (np.float32([1, 2]), np.float32([[4], [5], [6]])):
        assert_agree([interpreter.get_signature_runner("triple")(x=values)["y"]], [3 * values])
        assert_agree([interpreter.get_signature_runner("negate")(x=values)["y"]], [-values])
    assert report(capfd) == Report([1, 1], [], [])


def test_one_delegate_serves_several_interpreters_at_once_and_says_nothing(capfd):
    delegate = load_delegate(hone.delegate_path(), {"num_threads": "2"})

    def work(channels):
        net = Net()
        model, inputs = net.finish(conv(net, net.input([1, 9, 9, 3]), channels)), [normal(1, 9, 9, 3)]
        interpreter = Interpreter(model_content=model, experimental_delegates=[delegate])
        expected = run(litert(model), inputs)
        for _ in range(20):
            assert_agree(run(interpreter, inputs), expected)
        return interpreter._get_ops_details()[-1]["op_name"]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(1, 9))) == {"DELEGATE"}
    assert "hone" not in capfd.readouterr().err


@pytest.mark.parametrize(("options", "added"), [({}, 2), ({"num_threads": 1}, 0), ({"num_threads": 4}, 3)])
def test_the_threads_are_the_interpreters_unless_the_option_says(options, added):
    net = Net()
    model = net.finish(conv(net, net.input([1, 128, 128, 3]), 64))
    delegates = [load_delegate(hone.delegate_path(), options)]
    before = set(Path("/proc/self/task").iterdir())
    interpreter = Interpreter(
        model_content=model, num_threads=3, experimental_delegates=delegates, experimental_op_resolver_type=RESOLVERS[0]
    )
    run(interpreter, [normal(1, 128, 128, 3)])
    assert len(set(Path("/proc/self/task").iterdir()) - before) == added


@pytest.mark.parametrize("options", [{"backends": "reference"}, {"precision": "exact"}, {"num_threads": " 0\r\n"}])
def test_good_options_are_taken(options, capfd):
    assert check(three_parts(), capfd, **options) == WHOLE


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("threads", "2", "no option 'threads'; there are 'backends', 'num_threads', 'precision', 'exclude', 'max_p"),
        ("backends", "npu", "option 'backends': .*'npu'.*'reference'"),
        ("num_threads", "two", "option 'num_threads': 'two' is no whole number from 0 to 256"),
        ("num_threads", "257", "option 'num_threads': '257' is no whole number"),
        ("num_threads", "", "option 'num_threads': '' is no whole number"),
        ("precision", "low", "option 'precision': 'low' is neither 'exact' nor 'fast'"),
        ("max_partitions", "-1", "option 'max_partitions': '-1' is no whole number from 0 up"),
        ("exclude", "#1x", "option 'exclude': '1x' is no whole number"),
        ("backends", "", "option 'backends': the list of backends is empty"),
        ("verbose", "maybe", "option 'verbose': 'maybe' is neither 'true' nor 'false'"),
    ],
)
def test_a_bad_option_is_an_error(key, value, message):
    with pytest.raises(ValueError, match=message):
        load_delegate(hone.delegate_path(), {key: value})
