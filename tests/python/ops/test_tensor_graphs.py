"""Random graphs of the common operators against LiteRT, on both backends, as drawn and as Hone writes them."""

import numpy as np
import pytest

import hone
from commands import succeeded
from nets import Net, random_array
from operator_cases import ARITHMETIC
from oracles import BACKENDS, DRAWS, MODEL_TOLERANCE, assert_agree, litert, random_inputs, run, run_hone
from tensor_graphs import draw_tensor_graph


def cases(dtype, count):
    for seed in range(count):
        model = draw_tensor_graph(seed, dtype)
        inputs = random_inputs(model, np.random.default_rng(seed))
        yield f"seed {seed}", model, inputs, run(litert(model), inputs)


@pytest.mark.parametrize("dtype", ARITHMETIC)
def test_backends_agree_with_litert(dtype):
    for seed, model, inputs, expected in cases(dtype, 10 * DRAWS):
        for backend in BACKENDS:
            assert_agree(run_hone(model, inputs, backend), expected, MODEL_TOLERANCE, f"{seed}, {backend}")


@pytest.mark.parametrize("dtype", ARITHMETIC)
def test_the_written_graph_means_the_same(dtype, convert):
    for seed, model, inputs, expected in cases(dtype, 2 * DRAWS):
        written = convert(model)
        assert_agree(run(litert(written), inputs), expected, MODEL_TOLERANCE, f"{seed}, LiteRT")
        threaded = hone.Interpreter(model_content=written, num_threads=2)
        assert_agree(run(threaded, inputs), expected, MODEL_TOLERANCE, f"{seed}, Hone")


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64"])
def test_transposes_that_span_several_vectors_agree_with_numpy(dtype):
    rng = np.random.default_rng(0)
    for _ in range(DRAWS):
        values = random_array(rng, rng.choice([1, 3, 16, 17, 40, 70], 3), dtype)
        axes, net = rng.permutation(3), Net()
        model = net.finish(net.op("TRANSPOSE", [net.input(values.shape, dtype), net.ints(axes)]))
        for backend in BACKENDS:
            np.testing.assert_array_equal(run_hone(model, [values], backend)[0], values.transpose(axes))


@pytest.mark.parametrize("keeps_where_true", [True, False])
@pytest.mark.parametrize(("filler", "is_fused"), [(np.finfo(np.float32).min, True), (-5.0, True), (5.0, False)])
def test_attention_with_a_selected_mask(filler, is_fused, keeps_where_true, hone_cli, tmp_path):
    net = Net()
    query, key, value = (net.input([2, 3, 20, 20]) for _ in range(3))
    mask = net.input([2, 1, 20, 20], bool)
    choices = [net.op("BATCH_MATMUL", [query, key]), net.constant(filler)]
    scores = net.op("SELECT_V2", [mask, *(choices if keeps_where_true else choices[::-1])], net.forms[query])
    model = net.finish(net.op("BATCH_MATMUL", [net.op("SOFTMAX", [scores], beta=0.2), value]))
    inputs = random_inputs(model, np.random.default_rng(0))
    inputs[3][0, 0, 0] = not keeps_where_true  # A query that may see no key.
    assert_agree(run_hone(model, inputs), run(litert(model), inputs))
    (tmp_path / "model.tflite").write_bytes(model)
    profile = succeeded(hone_cli("bench", tmp_path / "model.tflite", "--profile", "--runs", 1))
    assert ("ATTENTION" in profile) == is_fused


@pytest.mark.parametrize("hidden", [np.nan, np.inf, 1e30])
def test_a_selected_mask_hides_any_key(hidden):
    net = Net()
    query, key, value = (net.input([1, 2, 20, 20]) for _ in range(3))
    mask = net.input([1, 1, 20, 20], bool)
    scores = net.op("SELECT_V2", [mask, net.op("BATCH_MATMUL", [query, key]), net.constant(-1e20)], net.forms[query])
    model = net.finish(net.op("BATCH_MATMUL", [net.op("SOFTMAX", [scores], beta=1.0), value]))
    inputs = random_inputs(model, np.random.default_rng(0))
    inputs[3][...] = np.arange(20) < 19
    want = run(litert(model), inputs)
    inputs[1][..., 19] = hidden
    assert_agree(run_hone(model, inputs), want)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_absolute_value_of_minus_zero_has_no_sign(backend):
    net = Net()
    model = net.finish(net.op("ABS", [net.input([3])]))
    (result,) = run_hone(model, [np.array([-0.0, -2, 0], np.float32)], backend)
    assert result.tobytes() == np.array([0, 2, 0], np.float32).tobytes()
