"""Models from ONNX Runtime's quantiser become integer operators, and agree with it."""

import logging

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from onnx_nets import OnnxNet, count_operators, run_onnx, run_onnxruntime, to_tflite
from oracles import assert_agree, cosine, litert, run_at_sizes

SHAPE = (1, 3, 12, 12)


def network(rng):
    def weights(*shape):
        return rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))

    net = OnnxNet(17)
    x = net.Relu(net.Conv(net.input("x", SHAPE), weights(8, 3, 3, 3), weights(8), pads=[1] * 4, strides=[2, 2]))
    x = net.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4)
    y = net.Clip(net.Conv(x, weights(8, 1, 3, 3), group=8, pads=[1] * 4), 0.0, 6.0)
    x = net.Concat(net.Add(x, y), net.Mul(y, net.Sigmoid(y)), axis=1)
    x = net.Gemm(net.Flatten(net.GlobalAveragePool(x)), weights(12, 16), weights(12), transB=1)
    model = net.model(net.MatMul(x, weights(12, 10)))
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return model


class Samples(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(({"x": sample} for sample in self.samples), None)


@pytest.fixture(autouse=True)
def _quiet(caplog):
    caplog.set_level(logging.ERROR)


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize(
    ("activations", "weights", "per_channel"),
    [
        (QuantType.QUInt8, QuantType.QInt8, True),
        (QuantType.QInt8, QuantType.QInt8, False),
        (QuantType.QUInt8, QuantType.QUInt8, False),
    ],
)
def test_static_models_run_in_integers_from_end_to_end(form, activations, weights, per_channel, tmp_path):
    rng = np.random.default_rng(0)
    samples = rng.standard_normal((8, *SHAPE)).astype(np.float32)
    settings = {"activation_type": activations, "weight_type": weights, "per_channel": per_channel}
    # Without VNNI, ONNX Runtime's sums of unsigned inputs and signed weights saturate unless those have 7 bits.
    settings["reduce_range"] = activations != weights
    quantization.quantize_static(network(rng), tmp_path / "q.onnx", Samples(samples), form, **settings)
    model = onnx.load(tmp_path / "q.onnx")
    content = to_tflite(model, tmp_path)
    operators = count_operators(content)
    assert (operators["DEQUANTIZE"], operators["ROUND"], operators["TRANSPOSE"]) == (1, 1, 1)
    for sample in samples:
        ours = run_onnx(model, sample)
        assert cosine(ours[0], run_onnxruntime(model, [sample])[0]) > 0.999
        assert_agree(ours, run_at_sizes(litert(content), [sample]))
        assert cosine(ours[0], run_at_sizes(litert(content, "xnnpack"), [sample])[0]) > 0.999


@pytest.mark.parametrize(
    "op", ["Conv", "Add", "Mul", "Sigmoid", "Tanh", "Softmax", "AveragePool", "LeakyRelu", "Concat"]
)
def test_each_operator_is_within_one_step(op):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        net = OnnxNet()

        def grid(low, high, rng=rng):
            return np.float32(rng.uniform(low, high)), np.uint8(rng.integers(100, 150))

        count = 2 if op in ("Add", "Mul", "Concat") else 1
        operands = [net.DequantizeLinear(net.input(f"x{i}", SHAPE, np.uint8), *grid(0.01, 0.03)) for i in range(count)]
        if op == "Conv":
            steps = rng.integers(-128, 128, (4, 3, 3, 3), np.int8)
            operands.append(net.DequantizeLinear(steps, rng.uniform(1e-3, 2e-3, 4), np.zeros(4, np.int8), axis=0))
        attributes = {"AveragePool": {"kernel_shape": [2, 2]}, "Concat": {"axis": 1}}.get(op, {})
        model = net.model(net.QuantizeLinear(getattr(net, op)(*operands, **attributes), *grid(0.002, 0.04)))
        inputs = [rng.integers(0, 256, SHAPE, np.uint8) for _ in range(count)]
        assert np.abs(run_onnx(model, *inputs)[0].astype(int) - run_onnxruntime(model, inputs)[0]).max() <= 1


@pytest.mark.parametrize("weights", [QuantType.QInt8, QuantType.QUInt8])
def test_dynamic_models_keep_their_weights_in_bytes(weights, tmp_path):
    rng = np.random.default_rng(0)
    quantization.quantize_dynamic(network(rng), tmp_path / "q.onnx", reduce_range=True, weight_type=weights)
    model = onnx.load(tmp_path / "q.onnx")
    content = to_tflite(model, tmp_path)
    written = litert(content)
    assert sum(tensor["dtype"] in (np.int8, np.uint8) for tensor in written.get_tensor_details()) == 4
    assert "ROUND" not in count_operators(content)
    x = rng.standard_normal(SHAPE).astype(np.float32)
    expected = run_onnxruntime(model, [x])[0]
    assert cosine(run_onnx(model, x)[0], expected) > 0.999
    assert cosine(run_at_sizes(written, [x])[0], expected) > 0.999
