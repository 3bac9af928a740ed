"""Layers and weights for which LiteRT's reference is wrong or no oracle, and what is refused."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import hone
from layer_cases import HYBRID, I4, TANH, Layers, bidirectional_lstm, bidirectional_rnn, detector, narrow_lstm
from nets import Scale, operators, parse
from operator_cases import F16, F32, I8, I16, I32, U8
from oracles import DRAWS, assert_agree, litert, random_inputs, run, run_hone, run_real

REFUSAL = (ValueError, RuntimeError)


@pytest.fixture
def net():
    return Layers(np.random.default_rng(0))


def test_an_lstm_keeps_its_state_until_it_is_reset(net):
    inputs = [net.input([1, 1, 1]), *(net.constant([[weight]]) for weight in [1] * 4 + [0] * 4), -1, -1, -1]
    inputs += [*(net.constant([0]) for _ in range(4)), -1, -1, net.variable([1, 1]), net.variable([1, 1])]
    table = "UnidirectionalSequenceLSTM"
    outputs = net.node("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [(F32, None)], table, fusedActivationFunction=TANH)
    interpreter = hone.Interpreter(model_content=net.finish(*outputs))

    def step():
        interpreter.set_tensor(0, np.ones([1, 1, 1], F32))
        interpreter.invoke()
        return interpreter.get_tensor(outputs[0]).item()

    interpreter.allocate_tensors()
    assert [step(), step()] == pytest.approx([0.370, 0.545], abs=1e-3)
    interpreter.reset_all_variables()
    assert step() == pytest.approx(0.370, abs=1e-3)


def test_an_lstm_without_an_activation_passes_its_cell_on(net):
    inputs = [net.input([1, 1]), *(net.constant([[weight]]) for weight in [0, 0, 3, 0] + [0] * 4), -1, -1, -1]
    inputs += [*(net.constant([0]) for _ in range(4)), -1, -1, net.variable([1, 1]), net.variable([1, 1])]
    assert run_hone(net.finish(*net.node("LSTM", inputs, [(F32, None)], "LSTM")), [[[1]]])[0].item() == 0.75


def test_every_cell_has_its_integer_peephole_under_a_projection(net):
    """The one result is the second cell's, whose output gate only its peephole shuts."""

    def matrix(values):
        return net.constant(values, I8, Scale(1.0))

    form = (I8, Scale(1 / 128))
    inputs = [net.input([1, 1], I8, Scale(1.0)), *(matrix([[w], [w]]) for w in [7, 0, 7, 0] + [0] * 4)]
    inputs += [net.constant([0, w], I16, Scale(1.0)) for w in (0, 0, -7)]
    inputs += [*(net.constant([0, 0], I32) for _ in range(4)), matrix([[0, 1]]), -1]
    inputs += [net.variable([1, 1], *form), net.variable([1, 2], I16, Scale(2.0**-11))]
    outputs = net.node("LSTM", inputs, [form], "LSTM", fusedActivationFunction=TANH)
    net.graph.operators[-1].intermediates = [net.tensor([0], *form) for _ in range(5)]
    assert run_hone(net.finish(*outputs), [[[1]]])[0].item() == 0


def test_a_second_sequence_without_weights_feeds_the_backward_rnn(net):
    inputs = [net.input([1, 2, 1])]
    for _ in range(2):
        inputs += [net.constant([[1]]), net.constant([[1]]), net.constant([0]), net.variable([1, 1])]
    inputs += [net.input([1, 2, 1]), -1, -1]
    y = net.node("BIDIRECTIONAL_SEQUENCE_RNN", inputs, [(F32, None)], "BidirectionalSequenceRNN", mergeOutputs=True)
    assert run_hone(net.finish(*y), [[[[1], [2]]], [[[10], [20]]]])[0].tolist() == [[[1, 30], [3, 20]]]


@pytest.mark.parametrize(("draw_node", "dtype"), [(bidirectional_rnn, HYBRID), (bidirectional_lstm, F32)])
def test_a_bidirectional_layer_is_the_same_in_either_layout(draw_node, dtype):
    for seed in range(DRAWS):
        net = Layers(np.random.default_rng(seed))
        outputs = draw_node(net, dtype)
        model = net.finish(*outputs)
        inputs = random_inputs(model, net.rng)
        expected = [y.swapaxes(0, 1) for y in run(litert(model), inputs)]
        net.graph.operators[0].builtinOptions.timeMajor ^= True
        swapped = [np.ascontiguousarray(x.swapaxes(0, 1)) for x in inputs]
        for number, x in zip(net.graph.inputs, swapped, strict=True):
            net.graph.tensors[number].shape = list(x.shape)
        assert_agree(run_hone(net.finish(*outputs), swapped), expected, 3e-2, f"seed {seed}")


def test_a_hybrid_product_scales_each_row_of_every_batch(net):
    x, weights = net.rng.normal(size=[3, 1, 6, 7, 4]), net.rng.integers(-127, 127, [4, 5])
    y = net.op("BATCH_MATMUL", [net.input(x.shape), net.constant(weights, I8, Scale(0.5))])
    assert_agree(run_hone(net.finish(y), [x]), [(x @ weights / 2).astype(F32)], 3e-2)


def test_a_state_must_be_a_variable(net):
    inputs = [net.input([1, 1]), net.floats([1, 1]), net.floats([1, 1]), net.floats([1]), net.floats([1, 1])]
    with pytest.raises(REFUSAL, match="input 4 must be a variable"):
        run_hone(net.finish(*net.node("RNN", inputs, [(F32, None)])), [[[1]]])


def test_a_relu_after_an_rnn_stays_out_of_its_state(net, convert):
    inputs = [net.input([1, 1]), net.constant([[1]]), net.constant([[1]]), net.constant([0]), net.variable([1, 1])]
    (y,) = net.node("RNN", inputs, [(F32, None)], "RNN")
    assert operators(convert(net.finish(net.op("RELU", [y])))) == ["RNN", "RELU"]


def test_svdf_with_an_int8_state_counts_from_its_zero_point(net):
    inputs = [net.input([1, 1], I8, Scale(1.0)), *(net.constant(w, I8, Scale(1.0)) for w in ([[2]], [[1, 3]]))]
    inputs += [net.constant([1], I32), net.variable([1, 2], I8, Scale(1.0, -50))]
    (y,) = net.node("SVDF", inputs, [(I8, Scale(1.0))], "SVDF", rank=1)
    interpreter = hone.Interpreter(model_content=net.finish(y))
    assert run(interpreter, [[[5]]])[0].item() == 3 * 10 + 1
    interpreter.invoke()
    assert interpreter.get_tensor(y).item() == 10 + 3 * 10 + 1


def test_fully_connected_from_int8_to_int16(net):
    inputs = [net.input([1, 2], I8, Scale(1.0, 1)), net.constant([[100, -2], [127, 127]], I8, Scale(1.0))]
    model = net.finish(net.op("FULLY_CONNECTED", inputs, (I16, Scale(0.5))))
    assert run_hone(model, [[[101, 51]]])[0].tolist() == [[19800, 32767]]


def test_local_response_includes_both_ends_of_its_window(net):
    y = net.op("LOCAL_RESPONSE_NORMALIZATION", [net.input([1, 1, 1, 2])], radius=1, bias=0.0, alpha=1.0, beta=0.5)
    assert run_hone(net.finish(y), [[[[[3, 4]]]]])[0].ravel() == pytest.approx([0.6, 0.8])


def test_a_shift_is_not_folded_into_integer_weights(net, convert):
    y = net.op("FULLY_CONNECTED", [net.input([1, 8]), net.weights([4, 8], HYBRID)])
    model = net.finish(net.binary("MUL", y, net.floats([4])))
    inputs = [net.rng.normal(size=[1, 8])]
    assert_agree(run_hone(convert(model), inputs), run_hone(model, inputs))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("name", ["BATCH_MATMUL", "L2_NORMALIZATION", "LOG_SOFTMAX", "FULLY_CONNECTED"])
def test_a_quantised_layer_stays_near_the_float_one(net, quantize, name, dtype):
    inputs = [net.input([2, 8])]
    inputs += {"BATCH_MATMUL": [net.floats([8, 4])], "FULLY_CONNECTED": [net.sparse([4, 8], F32)]}.get(name, [])
    options = ["L2Norm"] if name == "L2_NORMALIZATION" else []
    model = net.finish(*net.node(name, inputs, [(F32, None)], *options))
    samples = net.rng.uniform(-1, 1, [50, 2, 8]).astype(F32)
    quantised = quantize(model, samples, "--type", dtype)
    expected = run_real(litert(quantised), samples[:1])
    assert_agree(run_real(hone.Interpreter(model_content=quantised), samples[:1]), expected)
    assert_agree(expected, run_hone(model, samples[:1]), 5e-2)


def blockwise(net):
    """Returns the result, the real weights and the table of their blocks. An unused tensor moves every number."""
    net.floats([1])
    values, scales = net.rng.integers(-8, 8, [5, 64]), net.rng.uniform(0.01, 1, [5, 2]).astype(F16)
    x, weights = net.input([3, 64]), net.integers(values, I4, None)
    blocks = schema.BlockwiseQuantizationT(net.constant(scales, F16), -1, 32)
    kind = schema.QuantizationDetails.BlockwiseQuantization
    net.graph.tensors[weights].quantization = schema.QuantizationParametersT(detailsType=kind, details=blocks)
    y = net.op("FULLY_CONNECTED", [x, weights], asymmetricQuantizeInputs=True)
    return y, values * np.repeat(scales.astype(F32), 32, 1), blocks


def test_blockwise_weights_keep_their_scales(net, convert):
    y, weights, _ = blockwise(net)
    model, x = net.finish(y), net.rng.normal(size=[3, 64])
    for content in (model, convert(model), convert(model, suffix=".circle")):
        assert_agree(run_hone(content, [x]), [(x @ weights.T).astype(F32)], 3e-2)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("scales", 99, "block scale index 99 is out of range"),
        ("scales", 0, "dense constant of 10 elements"),
        ("blockSize", 0, "a scale for each 0 elements"),
        ("blockSize", 48, "a scale for each 48 elements"),
    ],
)
def test_damaged_blocks_are_refused(net, field, value, message):
    y, _, blocks = blockwise(net)
    setattr(blocks, field, value)
    with pytest.raises(REFUSAL, match=message):
        hone.Interpreter(model_content=net.finish(y))


def test_sparse_weights_stay_sparse_in_a_file(net, convert):
    y = net.op("FULLY_CONNECTED", [net.input([1, 4]), net.sparse([2, 4], F32)])
    written = convert(net.finish(y))
    assert operators(written) == ["DENSIFY", "FULLY_CONNECTED"]
    assert sum(tensor.sparsity is not None for tensor in parse(written).subgraphs[0].tensors) == 1


def test_a_layer_that_reads_sparse_weights_itself_can_be_inspected(net, hone_cli, tmp_path):
    y = net.op("FULLY_CONNECTED", [net.input([1, 4]), net.sparse([2, 4], F32)])
    (tmp_path / "m.tflite").write_bytes(net.finish(y))
    for flags in ([], ["--json"]):
        assert "FULLY_CONNECTED" in hone_cli("inspect", tmp_path / "m.tflite", *flags).stdout


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: s.dimMetadata[1].arrayIndices.values.__setitem__(0, 4), "index 4 on an axis of 4"),
        (lambda s: s.dimMetadata[1].arraySegments.values.__setitem__(1, 200), "segments do not divide"),
        (lambda s: s.dimMetadata[1].arraySegments.values.pop(), "segments do not divide"),
        (lambda s: s.dimMetadata.pop(), "does not fit rank 2"),
        (lambda s: s.traversalOrder.__setitem__(0, 1), "no permutation"),
        (lambda s: s.blockMap.__setitem__(0, 2), "cuts axis 2"),
        (lambda s: setattr(s.dimMetadata[2], "denseSize", 3), "blocks of 3"),
        (lambda s: setattr(s.dimMetadata[2], "denseSize", 1), "its sparsity lists"),
        (lambda s: setattr(s.dimMetadata[0], "denseSize", 9), "size 9 to an axis of 3"),
        (lambda s: setattr(s.dimMetadata[1], "arrayIndices", None), "lacks the indices"),
    ],
)
def test_damaged_sparsity_is_refused(net, damage, message):
    sparse = net.sparse([3, 8], F32, block=2)
    damage(net.graph.tensors[sparse].sparsity)
    with pytest.raises(REFUSAL, match=message):
        hone.Interpreter(model_content=net.finish(net.op("DENSIFY", [sparse])))


def test_a_sparse_constant_is_no_output(net):
    with pytest.raises(REFUSAL, match="is sparse"):
        hone.Interpreter(model_content=net.finish(net.sparse([3, 8], F32)))


@pytest.mark.parametrize("index", [-1, 3])
def test_an_embedding_index_is_checked(net, index):
    y = net.op("EMBEDDING_LOOKUP", [net.input([1], I32), net.floats([3, 2])], (F32, None))
    with pytest.raises(RuntimeError, match=f"index {index} is out of range"):
        run_hone(net.finish(y), [[index]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"num_classes": 9}, "but 9 classes"), ({"max_detections": -1}, "above 0"), ({"y_scale": "a"}, "y_scale")],
)
def test_a_detector_s_options_are_checked(net, changes, message):
    with pytest.raises(REFUSAL, match=message):
        hone.Interpreter(model_content=net.finish(*detector(net, F32, **changes))).allocate_tensors()


def test_a_detector_s_damaged_options_are_refused(net):
    outputs = detector(net, F32)
    del net.graph.operators[0].customOptions[:100]
    with pytest.raises(REFUSAL, match="options are damaged"):
        hone.Interpreter(model_content=net.finish(*outputs)).allocate_tensors()


def test_a_product_with_a_tiny_output_scale_saturates(net):
    x, y = (net.input([2], np.uint8, Scale(0.02)) for _ in range(2))
    model = net.finish(net.binary("MUL", x, y, (np.uint8, Scale(3e-35))))
    assert run_hone(model, [[0, 1], [255, 1]])[0].tolist() == [0, 255]


def test_unseeded_numbers_differ_between_interpreters(net):
    model = net.finish(net.op("RANDOM_UNIFORM", [net.ints([64])], (F32, None)))
    assert run_hone(model, [])[0].tolist() != run_hone(model, [])[0].tolist()


def test_a_box_with_no_area_is_chosen_once(net):
    inputs = [net.input([1, 4]), net.input([1]), net.ints(2), net.constant(0.5), net.constant(0.0)]
    model = net.finish(*net.node("NON_MAX_SUPPRESSION_V4", inputs, [(I32, None)] * 2))
    assert run_hone(model, [[[1, 1, 1, 1]], [0.9]])[1] == 1


def assert_refused(net, outputs, message):
    with pytest.raises(REFUSAL, match=message):
        hone.Interpreter(model_content=net.finish(*outputs)).allocate_tensors()


def test_an_lstm_of_8_bit_products_needs_its_normalisation(net):
    outputs = narrow_lstm(net, I8)
    net.graph.operators[0].inputs[20:] = []
    assert_refused(net, outputs, "needs layer normalisation")


@pytest.mark.parametrize(
    ("seeds", "rows", "kind", "message"),
    [
        ([1, 33], 2, 2, "the limit is 32"),
        ([3, 31], 2, 1, "do not fit 32 bits"),
        ([1, 1], 2, 0, "SPARSE or DENSE"),
        ([1, 1], 0, 1, "no rows"),
        ([1, 1], 3, 1, "weights and of rows"),
    ],
)
def test_a_projection_s_operands_are_checked(net, seeds, rows, kind, message):
    inputs = [net.floats(seeds), net.input([rows], I32), net.floats([2])]
    assert_refused(net, net.node("LSH_PROJECTION", inputs, [(I32, None)], "LSHProjection", type=kind), message)


def shuffled_layer(net, rows, weights):
    form = (U8, Scale(1.0, 128))
    inputs = [net.input([rows, weights.shape[1]], *form), net.constant(weights.view(U8), *form)]
    return net.node("FULLY_CONNECTED", inputs, [(I16, Scale(1.0)), form], "FullyConnected", weightsFormat=1)


def test_shuffled_weights_take_any_number_of_rows(net):
    weights, x = net.rng.integers(-3, 4, [8, 32], I8), net.rng.integers(0, 256, [3, 32])
    tiles = weights.reshape(2, 4, 2, 16).swapaxes(1, 2).reshape(8, 32)
    model = net.finish(*shuffled_layer(net, 3, tiles))
    np.testing.assert_array_equal(run_hone(model, [x])[0], (x - 128) @ weights.T)


@pytest.mark.parametrize("shape", [[3, 16], [4, 8]])
def test_shuffled_weights_must_fill_their_tiles(net, shape):
    assert_refused(net, shuffled_layer(net, 1, np.ones(shape, I8)), "do not divide into tiles")
