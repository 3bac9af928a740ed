"""The OpenCL backend against LiteRT and the reference backend, on whatever device there is: in CI, PoCL."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import hone
from commands import assert_error, output_of, succeeded, write
from layer_cases import LAYERS, draw_layer
from nets import NONE, RELU, RELU6, SAME, VALID, Net
from operator_cases import BOOL, F32, Draw
from oracles import DRAWS, MODEL_TOLERANCE, assert_agree, distance, litert, random_inputs, run, run_at_sizes, run_hone
from random_graphs import draw_network
from test_operators import OPERATORS, draw_case

LAYER_NAMES = ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"]
FLOAT_NAMES = """
    ABS ADD ADD_N AVERAGE_POOL_2D BROADCAST_TO CAST CEIL CONCATENATION COS DEPTH_TO_SPACE DIV ELU EQUAL EXP EXPAND_DIMS
    FLOOR GATHER GELU GREATER GREATER_EQUAL HARD_SWISH LEAKY_RELU LESS LESS_EQUAL LOG LOGISTIC MAXIMUM MAX_POOL_2D MEAN
    MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PADV2 POW PRELU REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6
    RELU_0_TO_1 RELU_N1_TO_1 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 ROUND RSQRT SELECT SELECT_V2
    SIGN SIN SLICE SOFTMAX SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM
    TANH TILE TRANSPOSE UNPACK
""".split()  # noqa: SIM905
BOOL_NAMES = ["LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR", "REDUCE_ALL", "REDUCE_ANY", "SELECT_V2", "TRANSPOSE"]
SHARED = [
    *(f"tflite/{name}_f32.tflite" for name in ("basic_pitch", "conformer", "face_landmark", "resnet8_cifar")),
    *(f"tflite/{name}.tflite" for name in ("wake_words_96_f32", "blazeface_f16", "blazeface_sparse_f16")),
    *("onnx/basic_pitch.onnx", "onnx/ultraface_rfb_320.onnx", "tf/keywords", "circle/from_onnx.circle"),
]
ZOO = """
    efficientnet_b0_224_f32 encoder_l6_128_f32 inception_v3_299_f32 mobilenet_v1_128_f32 mobilenet_v2_224_f16
    mobilenet_v2_224_f32 mobilenet_v3_224_f32 resnet50_224_f32
""".split()  # noqa: SIM905


def doubling():
    net = Net()
    return net.finish(net.binary("MUL", net.input([300, 64]), net.constant(np.full(64, 2))))


@pytest.fixture(scope="module")
def device():
    try:
        run_hone(doubling(), [np.ones((300, 64))], "opencl")
    except (RuntimeError, ValueError) as error:
        if "is not available" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture(params=["", "gpu", "plain"], ids=["own", "gpu", "plain"])
def kernels(request, device, monkeypatch):
    """The kernels that the device gets, those that a GPU would, and the benchmark's baseline."""
    monkeypatch.setenv("HONE_OPENCL_KERNELS", request.param)


def agree_where_accepted(cases):
    """A node may be declined for what the backend leaves to the host, but not all of them."""
    accepted = 0
    for seed, (model, inputs, expected) in enumerate(cases):
        try:
            actual = run_hone(model, inputs, "opencl")
        except RuntimeError as error:
            reasons = ("not constant", "does not take", "no kernel for this operator", "values of the run")
            assert any(reason in str(error) for reason in reasons), f"seed {seed}: {error}"
            continue
        assert_agree(actual, expected, context=f"seed {seed}")
        accepted += 1
    return accepted


@pytest.mark.parametrize(("name", "dtype"), [(x, F32) for x in FLOAT_NAMES] + [(x, BOOL) for x in BOOL_NAMES])
def test_operator_agrees_with_litert(name, dtype, device):
    assert dtype in OPERATORS[name][1]
    assert agree_where_accepted(draw_case(name, dtype, seed) for seed in range(DRAWS)) > 0


@pytest.mark.parametrize("name", LAYER_NAMES)
def test_layer_agrees_with_litert(name, kernels):
    assert agree_where_accepted(draw_case(name, F32, seed) for seed in range(2 * DRAWS)) >= DRAWS


@pytest.mark.parametrize("name", ["BATCH_MATMUL", "LOG_SOFTMAX", "L2_NORMALIZATION", "L2_POOL_2D"])
def test_product_or_norm_agrees_with_litert(name, device):
    for seed in range(2 * DRAWS):
        rng = np.random.default_rng(seed)
        model = draw_layer(name, LAYERS[name][1][0], rng)
        inputs = random_inputs(model, rng)
        assert_agree(run_hone(model, inputs, "opencl"), run(litert(model), inputs), context=f"seed {seed}")


def agree_with_reference(model, rng, context=""):
    inputs = random_inputs(model, rng)
    assert_agree(run_hone(model, inputs, "opencl"), run_hone(model, inputs, "reference"), MODEL_TOLERANCE, context)


def test_random_network_agrees_with_reference(device):
    for seed in range(2 * DRAWS):
        agree_with_reference(draw_network(seed), np.random.default_rng(seed), f"seed {seed}")


def draw_block(draw):
    """A layer with any of the nodes that its kernel can take in; some of their results are outputs too."""
    height, width, depth = draw.between(5, 9), draw.between(5, 20), draw.channels()
    batch, groups = draw.between(1, 2), draw.pick(1, 1, 1, 2)
    x = draw.input([batch, height, width, depth * groups])
    cells = [[0, 0], *draw.rng.integers(0, 3, (2, 2)).tolist(), [0, 0]]
    values = [draw.op("PAD", [x, draw.ints(cells)])]
    taps, stride, padding = draw.pick(1, 3, 5), draw.pick(1, 1, 2), draw.pick(SAME, VALID)
    operator = draw.pick("CONV_2D", "DEPTHWISE_CONV_2D")
    channels = groups * (draw.pick(1, draw.channels()) if operator == "CONV_2D" else depth * draw.pick(1, 1, 2))
    shape = [channels, taps, taps, depth] if operator == "CONV_2D" else [1, taps, taps, channels]
    options = {"strideH": stride, "strideW": stride, "padding": padding, "fusedActivationFunction": draw.activation()}
    weights = draw.operand(shape, F32) if draw.between(0, 3) == 0 else draw.constant(draw.rng.normal(size=shape))
    values.append(draw.op(operator, [values[0], weights, draw.operand([channels], F32)], **options))

    def side(size, added):
        return -(-(size + sum(added) - (taps - 1 if padding == VALID else 0)) // stride)

    if draw.pick(True, False):
        values.append(draw.op(draw.pick("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"), [values[-1]]))
    if draw.pick(True, False):
        missing = draw.between(0, channels - 1)
        other = draw.input([batch, side(height, cells[1]), side(width, cells[2]), channels - missing])
        other = draw.op("PAD", [other, draw.ints([[0, 0]] * 3 + [draw.pick([0, missing], [0, missing], [missing, 0])])])
        values.append(draw.binary("ADD", *draw.rng.permutation([values[-1], other]), activation=draw.activation()))
    function, last = draw.pick("PRELU", "LEAKY_RELU", "HARD_SWISH", "LOGISTIC", "swish", "RELU"), values[-1]
    if function == "PRELU":
        last = draw.op(function, [last, draw.operand(draw.pick([1], [1, 1, channels]), F32)])
    elif function == "swish":
        values.append(draw.op("LOGISTIC", [last]))
        last = draw.binary("MUL", last, values[-1], activation=draw.pick(NONE, NONE, RELU6))
    else:
        last = draw.op(function, [last], **({"alpha": 0.3} if function == "LEAKY_RELU" else {}))
    return draw.finish(last, *(value for value in values if draw.between(0, 7) == 0))


def test_fused_block_agrees_with_reference(kernels):
    for seed in range(3 * DRAWS):
        rng = np.random.default_rng(seed)
        agree_with_reference(draw_block(Draw(rng)), rng, f"seed {seed}")


@pytest.mark.parametrize("axes", [[0], [1], [2], [0, 2], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("name", ["MEAN", "REDUCE_MAX"])
def test_long_reduction_goes_in_pieces(name, axes, device):
    net = Net()
    model = net.finish(net.op(name, [net.input([3, 301, 2501]), net.ints(axes)]))
    x = np.random.default_rng(0).uniform(0, 1, (3, 301, 2501)).astype(np.float32)
    expected = (np.mean if name == "MEAN" else np.max)(x.astype(np.float64), tuple(axes))
    assert distance(run_hone(model, [x], "opencl")[0], expected) < 1e-5


def test_layers_slide_down_an_image_of_one_column(device):
    rng = np.random.default_rng(0)
    net = Net()
    x = net.input([2, 21, 1, 12])
    layers = [net.conv(x, rng.normal(size=(count, 5, 1, 12)), np.ones(count), strideH=2) for count in (1, 16)]
    layers.append(net.conv(x, rng.normal(size=(1, 3, 1, 12)), np.ones(12), "DEPTHWISE_CONV_2D"))
    agree_with_reference(net.finish(*layers), rng)


def test_partitions_hand_booleans_and_floats_to_the_host_and_back(device):
    net = Net()
    x = net.input([40, 7])
    positive = net.op("GREATER", [x, net.constant(0)], (BOOL, None))
    counts = net.op("CAST", [net.op("CAST", [positive], ("int32", None))], (F32, None))
    model = net.finish(positive, net.op("SELECT_V2", [positive, counts, net.op("NEG", [x])], (F32, None)))
    values = np.random.default_rng(0).normal(size=(40, 7)).astype(np.float32)
    engine = hone.Interpreter(model_content=model, backend="opencl,cpu", pin={"opencl": ["GREATER", "SELECT_V2"]})
    assert_agree(run(engine, [values]), [values > 0, np.where(values > 0, np.float32(1), -values)], 0)


def test_rank_eight_broadcasts(device):
    net = Net()
    model = net.finish(net.binary("SUB", net.input([2, 1] * 4), net.input([1, 3] * 4)))
    left, right = np.arange(16).reshape([2, 1] * 4), np.arange(81).reshape([1, 3] * 4)
    np.testing.assert_array_equal(run_hone(model, [left, right], "opencl")[0], left - right)


def test_nan_reaches_only_the_outputs_that_read_it(device):
    rng = np.random.default_rng(0)
    net = Net()
    x = net.input([1, 6, 11, 5])
    layers = [
        net.conv(x, rng.normal(size=(count, 3, 3, 5)), np.zeros(count), fusedActivationFunction=RELU)
        for count in (1, 9)
    ]
    layers.append(net.conv(x, rng.normal(size=(1, 3, 3, 5)), np.zeros(5), "DEPTHWISE_CONV_2D"))
    layers += [net.pool(name, x, (2, 2)) for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D")]
    layers += [net.op(name, [x, net.ints([3])]) for name in ("SUM", "REDUCE_MAX")]
    model = net.finish(*layers, net.op("SOFTMAX", [x], beta=1.0), net.op("RELU6", [x]), net.op("HARD_SWISH", [x]))
    image = rng.normal(size=(1, 6, 11, 5))
    image[0, 2, 5, 0] = np.nan
    for ours, theirs in zip(run_hone(model, [image], "opencl"), run_hone(model, [image], "reference"), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def small_network(scale=1.0):
    rng = np.random.default_rng(0)
    net = Net()
    x = net.input([1, 12, 12, 16], signature=[-1, -1, -1, 16])
    y = net.conv(x, scale * rng.normal(size=(16, 3, 3, 16)) / 12, rng.normal(size=16), fusedActivationFunction=RELU)
    y = net.conv(y, rng.normal(size=(1, 3, 3, 16)) / 3, rng.normal(size=16), "DEPTHWISE_CONV_2D")
    y = net.binary("ADD", x, net.conv(y, rng.normal(size=(16, 1, 1, 16)) / 4, rng.normal(size=16)))
    y = net.pool("MAX_POOL_2D", y, (2, 2))
    return net.finish(y, net.op("MEAN", [y, net.ints([1, 2])]))


def test_engines_on_two_threads_follow_resizes(device):
    model = small_network()

    def work(seed):
        rng = np.random.default_rng(seed)
        engine = hone.Interpreter(model_content=model, backend="opencl", num_threads=2)
        for _ in range(10):
            inputs = [rng.normal(size=(*rng.integers(2, 12, 3), 16))]
            expected = run_at_sizes(hone.Interpreter(model_content=model, backend="reference"), inputs)
            assert_agree(run_at_sizes(engine, inputs), expected)
            assert_agree(run(engine, inputs), expected)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))


def test_float16_is_used_only_when_asked_for_and_where_weights_fit(device, monkeypatch):
    monkeypatch.setenv("HONE_OPENCL_KERNELS", "half")
    inputs = [np.random.default_rng(0).normal(size=(1, 12, 12, 16))]

    def error(model, precision):
        actual = run(hone.Interpreter(model_content=model, backend="opencl", precision=precision), inputs)
        return max(map(distance, actual, run_hone(model, inputs, "reference")))

    assert error(small_network(), "exact") < 1e-5 < error(small_network(), "fast") < 5e-3
    net = Net()
    large = net.finish(net.conv(net.input([1, 12, 12, 16]), np.full((16, 1, 1, 16), 1e6), np.zeros(16)))
    assert error(large, "fast") < 1e-5


def check_model(path):
    """Against LiteRT; a model that it cannot read against the reference backend."""
    rng = np.random.default_rng(0)
    engine = hone.Interpreter(model_path=path, backend="opencl")
    inputs = [rng.uniform(-1, 1, details["shape"]) for details in engine.get_input_details()]
    if path.suffix == ".tflite":
        expected, other = (run(litert(path.read_bytes(), kind), inputs) for kind in ("reference", "xnnpack"))
    else:
        expected = other = run(hone.Interpreter(model_path=path, backend="reference"), inputs)
    assert_agree(run(engine, inputs), expected, max(MODEL_TOLERANCE, 3 * max(map(distance, other, expected))))


@pytest.mark.parametrize("name", SHARED)
def test_published_model_runs_wholly(name, shared, device):
    check_model(shared / "models" / name)


@pytest.mark.parametrize("name", ZOO)
def test_zoo_model_runs_wholly(name, zoo, device):
    check_model(zoo / f"{name}.tflite")


@pytest.fixture
def run_command(hone_cli, tmp_path):
    """Runs a small model in a process of its own, with these variables."""
    model, data = write(tmp_path / "model.tflite", doubling()), tmp_path / "input.npy"
    np.save(data, np.full((300, 64), 21, np.float32))

    def start(backend="opencl", **variables):
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        return hone_cli("run", model, "--input", data, "--backend", backend, env=environment)

    return start


def test_cache_is_kept_and_damage_is_rebuilt(run_command, tmp_path, device):
    cache = tmp_path / "cache"

    def entries():
        assert "42" in succeeded(run_command(HONE_CACHE_DIR=cache))
        return {path: path.stat().st_ino for path in cache.glob("opencl/*")}

    first = entries()
    assert {path.suffix for path in first} == {".program", ".groups"}
    assert entries() == first
    program, groups = (next(cache.glob(f"opencl/*.{kind}")) for kind in ("program", "groups"))
    sound = program.read_bytes()
    middle = len(sound) // 2
    flipped = sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :]
    # The last is whole, and of another key.
    for damaged in (b"", sound[:middle], flipped, groups.read_bytes()):
        program.write_bytes(damaged)
        groups.write_bytes(damaged[:40])
        assert entries().keys() == first.keys()
        assert program.read_bytes() != damaged
        assert groups.read_bytes() != damaged[:40]


def test_cache_that_cannot_be_written_is_no_error(run_command, tmp_path, device):
    assert "42" in succeeded(run_command(HONE_CACHE_DIR=write(tmp_path / "file", b"") / "below"))


def test_device_is_chosen_by_number_or_refused_with_the_list(run_command, device):
    assert "42" in succeeded(run_command(HONE_OPENCL_DEVICE=0))
    assert_error(run_command(HONE_OPENCL_DEVICE="no such device"), "HONE_OPENCL_DEVICE", "the devices are: 0 '")


@pytest.mark.parametrize("variable", ["OCL_ICD_VENDORS", "LD_LIBRARY_PATH"], ids=["driver", "library"])
def test_without_opencl_the_next_backend_runs(variable, run_command, tmp_path):
    """The folder lists no driver, and hides the library behind files that are none."""
    (folder := tmp_path / "nothing").mkdir()
    for name in ("libOpenCL.so", "libOpenCL.so.1"):
        write(folder / name, b"")
    assert_error(run_command(**{variable: folder}), "no OpenCL")
    assert "42" in succeeded(run_command("opencl,cpu", **{variable: folder}))


def test_whole_quotients_and_roots_are_whole(device):
    net = Net()
    a, b = net.input([300, 300]), net.input([300, 300])
    model = net.finish(net.binary("DIV", a, b), net.op("SQRT", [net.op("SQUARE", [b])]))
    rows, columns = np.float32(np.mgrid[1:301, 1:301])
    assert_agree(run_hone(model, [rows * columns, columns], "opencl"), [rows, columns], tolerance=0)


def test_a_vendor_s_library_is_found_and_asked_to_round_correctly(hone_cli, device, tmp_path):
    """As on Android, it has the driver's name. It passes all on to a renamed copy of the real loader."""
    loader = Path(output_of("gcc", "-print-file-name=libOpenCL.so.1").strip()).read_bytes()
    write(tmp_path / "libOpenXX.so.1", loader.replace(b"libOpenCL.so.1", b"libOpenXX.so.1"))
    for name in ("libOpenCL.so.1", "libOpenCL.so"):
        output_of("gcc", "-shared", "-xc", os.devnull, "-o", tmp_path / name)
    (tmp_path / "mali.c").write_text("""
        #include <stdio.h>
        int clBuildProgram(void* program, unsigned count, void* devices, const char* options) {
          fputs(options, stderr);
          return -6;
        }""")
    links = ["-Wl,--no-as-needed", tmp_path / "libOpenXX.so.1"]
    output_of("gcc", "-shared", "-fPIC", tmp_path / "mali.c", *links, "-o", tmp_path / "libGLES_mali.so")
    variables = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    done = hone_cli("bench", write(tmp_path / "m.tflite", doubling()), "--backend=opencl", env=variables)
    assert "-cl-fp32-correctly-rounded-divide-sqrt" in done.stderr
