"""What a runtime lacks is lowered, not refused; and how the commands take a target."""

import json

import numpy as np
import pytest

import hone
from commands import assert_error, config_text, succeeded, write
from firmware import assert_like_host, generate
from nets import Net, Scale, operators, parse
from onnx_nets import OnnxNet, run_onnxruntime
from oracles import assert_agree, random_inputs, run_hone
from targeting import Trial

RNG = np.random.default_rng(0)
BYTES = (np.int8, Scale(0.02, -10))


def normal(*shape):
    return np.float32(RNG.normal(size=shape))


def unary(name, form=(np.float32, None), result=None):
    net = Net()
    return net.finish(net.op(name, [net.input([1, 3, 4, 2], *form)], result))


def deep_slice():
    net = Net()
    bounds = [0, 1, 0, 1, 0], [2, 3, 4, 3, 2], [1, 1, 2, 1, 1]
    return net.finish(net.op("STRIDED_SLICE", [net.input([2, 3, 4, 3, 2]), *map(net.ints, bounds)], beginMask=0))


def wide_gather():
    net = Net()
    return net.finish(net.op("GATHER", [net.constant(normal(6, 3)), net.input([4], np.int64)], axis=0))


def dense_by_channel():
    net, scales = Net(), RNG.uniform(0.002, 0.02, 5)
    weights = net.constant(RNG.integers(-127, 128, (5, 8)), np.int8, Scale(scales))
    inputs = [
        net.input([2, 8], *BYTES),
        weights,
        net.constant(RNG.integers(-99, 99, 5), np.int32, Scale(scales * 0.02)),
    ]
    return net.finish(net.op("FULLY_CONNECTED", inputs, (np.int8, Scale(0.1)), keepNumDims=False))


def gather_of_truths():
    net = Net()
    return net.finish(net.op("GATHER_ND", [net.input([6, 6], bool), net.input([4, 2], np.int32)]))


def narrow_embedding():
    net = Net()
    table = net.constant(RNG.integers(-127, 128, (6, 4)), np.int8, Scale(RNG.uniform(0.01, 0.02, 6)))
    return net.finish(net.op("EMBEDDING_LOOKUP", [net.input([3], np.int32), table], (np.float32, None)))


def shared_product(*batch):
    net = OnnxNet()
    left = net.Transpose(net.input("x", [*batch, 6, 4]), perm=[*range(len(batch)), len(batch) + 1, len(batch)])
    return net.model(net.MatMul(left, net.input("y", [1, 6, 7]))).SerializeToString()


def total():
    net = OnnxNet()
    return net.model(net.ReduceSum(net.input("x", [2, 3]), keepdims=0)).SerializeToString()


def half_weights():
    net = Net()
    weights = net.op("DEQUANTIZE", [net.constant(normal(3, 1, 1, 2), np.float16)], (np.float32, None))
    inputs = [net.input([1, 3, 4, 2]), weights, net.constant(normal(3))]
    return net.finish(net.op("CONV_2D", inputs, strideH=1, strideW=1))


def instance_norm():
    net = OnnxNet()
    return net.model(net.InstanceNormalization(net.input("x", [1, 3, 4, 2]), normal(3), normal(3))).SerializeToString()


LACKED = {
    "tflite-micro": {
        "RELU_0_TO_1": unary("RELU_0_TO_1"),
        "int8 RELU_0_TO_1": unary("RELU_0_TO_1", BYTES),
        "int8 EXP": unary("EXP", BYTES, (np.int8, Scale(0.06, -128))),
        "STRIDED_SLICE of rank 5": deep_slice(),
        "GATHER by int64": wide_gather(),
        "a scale for each channel": dense_by_channel(),
    },
    "tflite-2.14": {
        "a transposed input beside a broadcast one": shared_product(2),
        "GATHER_ND 5": gather_of_truths(),
        "EMBEDDING_LOOKUP 4": narrow_embedding(),
        "RSQRT 3": unary("RSQRT", (np.int16, Scale(1e-3)), (np.int16, Scale(1e-4))),
        "a scale for each channel": dense_by_channel(),
    },
    "onert": {
        "HARD_SWISH": unary("HARD_SWISH"),
        "INSTANCE_NORM": instance_norm(),
        "float16": half_weights(),
        "a scalar": total(),
        "a product of rank 5": shared_product(2, 3, 2),
    },
}


@pytest.mark.filterwarnings("ignore:.*indices are INT32")
@pytest.mark.parametrize("target", LACKED)
def test_what_a_runtime_lacks_is_lowered(target, tmp_path):
    trial = Trial(target, tmp_path)
    for name, model in LACKED[target].items():
        ports = hone.Interpreter(model_content=model).get_input_details()
        spans = {np.bool_: (0, 2), np.int16: (2000, 9000)}
        inputs = [RNG.integers(*spans.get(port["dtype"], (1, 6)), port["shape"]) for port in ports]
        trial.convert(name, model, [inputs])
    assert trial.refused == {}
    trial.assert_right()


def test_micro_gets_one_scale_in_a_dense_layer_and_no_less_precision(convert):
    model = dense_by_channel()
    written, inputs = convert(model, "--target", "tflite-micro"), random_inputs(model, RNG)
    assert "FULLY_CONNECTED" not in operators(written)
    assert np.abs(np.int32(run_hone(written, inputs)) - run_hone(model, inputs)).max() <= 1


def test_a_layer_that_stops_rounding_its_input_passes_the_check(hone_cli, tmp_path):
    net = OnnxNet()
    x = net.Mul(net.input("x", [2, 8]), [1000.0] + [1.0] * 7)
    weights = np.int8(RNG.integers(-127, 128, (8, 3)) * (np.arange(8) > 0)[:, None])
    y = net.DynamicQuantizeMatMul(x, weights, 0.01, domain="com.microsoft")
    source = write(tmp_path / "m.onnx", net.model(y).SerializeToString())
    done = hone_cli("convert", source, tmp_path / "m.tflite", "--target", "tflite-micro")
    succeeded(done)
    assert "1 layer computes in float32" in done.stderr
    inputs = normal(2, 8)
    assert_agree(run_hone((tmp_path / "m.tflite").read_bytes(), [inputs]), [inputs @ np.float32(weights * 0.01)])


def test_c_has_comparisons_selection_gathers_and_a_gru(hone_cli, tmp_path):
    net = OnnxNet()
    words = net.Gather(normal(6, 4), net.input("ids", [5, 1], np.int64))
    _, state = net.GRU(words, normal(1, 9, 4), normal(1, 9, 3), normal(1, 18), hidden_size=3, outputs=2)
    is_large = net.Or(net.Greater(state, 0.2), net.Less(state, -0.5))
    model = net.model(net.Where(is_large, state, 7.0), is_large, net.Gather(normal(3, 2), net.ArgMax(state, axis=2)))
    hone.convert(model.SerializeToString(), tmp_path / "gru.tflite", target="c")
    runs = [[RNG.integers(-6, 6, (5, 1))] for _ in range(3)]
    generated = generate(hone_cli, tmp_path, (tmp_path / "gru.tflite").read_bytes(), runs)
    assert_agree(generated.expected, [y for inputs in runs for y in run_onnxruntime(model, inputs)])
    assert_like_host([generated])


def test_all_that_cannot_be_lowered_is_listed_and_nothing_is_written(hone_cli, tmp_path):
    net = OnnxNet()
    x = net.input("x", [8])
    source = write(tmp_path / "m.onnx", net.model(net.NonZero(x), *net.TopK(x, [3], outputs=2)).SerializeToString())
    older = write(tmp_path / "m.tflite", b"older")
    for command in (["convert", source, older], ["inspect", source]):
        assert_error(
            hone_cli(*command, "--target", "tflite-micro"), "no form that tflite-micro runs", "WHERE", "TOPK_V2"
        )
    assert older.read_bytes() == b"older"


@pytest.mark.parametrize("name", ["micro", "tflite-3.0", "tflite-2", "tflite-2.x", "tflite-1.0"])
def test_an_unknown_target_gets_the_list(name, hone_cli, tmp_path):
    source = write(tmp_path / "m.tflite", unary("RELU"))
    assert_error(
        hone_cli("convert", source, tmp_path / "out.tflite", "--target", name), f"'{name}'", "tflite-micro, onert"
    )


def test_an_open_size_is_not_guessed_for_a_runtime_of_fixed_shapes(hone_cli, tmp_path):
    net = OnnxNet()
    source = write(tmp_path / "m.onnx", net.model(net.Relu(net.input("x", ["batch", "length"]))).SerializeToString())
    command = "convert", source, tmp_path / "m.tflite", "--target", "tflite-micro"
    assert_error(hone_cli(*command), "only fixed shapes", "'x'", "--input-shape")
    succeeded(hone_cli(*command, "--input-shape", "1,9"))


def test_the_oldest_runtime_is_printed_and_a_target_lowers_it(hone_cli, tmp_path):
    command = "convert", write(tmp_path / "m.tflite", unary("GELU")), tmp_path / "out.tflite"
    assert "loads in   TensorFlow Lite 2.9 and later" in succeeded(hone_cli(*command))
    report = json.loads(succeeded(hone_cli(*command, "--target", "tflite-2.3", "--json")))
    assert report["oldest_runtime"] < "TensorFlow Lite 2.4"
    assert "GELU" not in operators(command[2].read_bytes())


def test_with_no_target_a_form_that_costs_nothing_is_the_oldest(convert):
    net = Net()
    weights = net.constant(RNG.integers(-127, 128, (5, 8)), np.int8, Scale([0.01] * 5))
    model = net.finish(net.op("FULLY_CONNECTED", [net.input([2, 8], *BYTES), weights, -1], keepNumDims=False))
    assert parse(convert(model)).operatorCodes[0].version <= 6


def test_a_config_names_a_target(one, tmp_path):
    write(tmp_path / "m.tflite", unary("HARD_SWISH"))
    stage = {"input_path": "m.tflite", "output_path": "m.circle", "target": "onert"}
    (tmp_path / "m.cfg").write_text(config_text({"one-import-tflite": stage}))
    succeeded(one("onecc -C m.cfg"))
    assert "HARD_SWISH" not in operators((tmp_path / "m.circle").read_bytes())


def test_the_quantiser_refuses_a_type_that_the_target_lacks(hone_cli, example, tmp_path):
    command = "quantize", example / "shapes.tflite", tmp_path / "m.tflite", "--data", example / "calibration.npy"
    assert_error(hone_cli(*command, "--target", "tflite-micro", "--type", "uint8"), "tflite-micro has no UINT8 layers")
    assert_error(hone_cli(*command, "--target", "c", "--weights", "float16"), "no narrow weights")
