"""hone.onnxruntime against ONNX Runtime: the same calls, the same answers and the same kinds of error."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import hone.onnxruntime
from commands import output_of
from onnx_nets import OnnxNet
from oracles import assert_agree

MODULES = (hone.onnxruntime, onnxruntime)
RNG = np.random.default_rng(0)
FEED = {"x": np.float32(RNG.normal(size=(2, 5, 3))), "count": np.array(2)}
IDENTIFY = """
import sys
from pathlib import Path
if sys.argv[1] == "hone":
    import hone.onnxruntime
    hone.onnxruntime.install()
import magika, onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert onnxruntime.InferenceSession.__module__.startswith(sys.argv[1])
for result in magika.Magika().identify_paths(list(map(Path, sys.argv[2:]))):
    print(result.output.label, round(result.score, 3))
"""


@pytest.fixture
def path(tmp_path):
    net = OnnxNet()
    x, count = net.input("x", ["batch", None, 3]), net.input("count", [], np.int64)
    scores = net.MatMul(x, np.arange(12.0).reshape(3, 4), outputs=["scores"])
    net.TopK(scores, net.Unsqueeze(count, [0]), outputs=["values", "best"])
    model = net.model()
    ports = [("scores", 1, ["batch", "length", 4]), ("best", 7, ["batch", "length", "count"])]
    model.graph.output.extend(onnx.helper.make_tensor_value_info(*port) for port in ports)
    model.producer_name, model.doc_string = "a test", "größer"
    onnx.helper.set_model_props(model, {"characters": "a\nb"})
    onnx.save(model, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.fixture
def sessions(path):
    return [module.InferenceSession(path, providers=["CPUExecutionProvider"]) for module in MODULES]


def test_it_describes_a_model_alike(sessions):
    def description(session):
        keys = ("producer_name", "graph_name", "domain", "description", "version", "custom_metadata_map")
        ports = [(port.name, port.type, port.shape) for port in session.get_inputs() + session.get_outputs()]
        return ports, [getattr(session.get_modelmeta(), key) for key in keys], session.get_providers()

    assert description(sessions[0]) == description(sessions[1])


@pytest.mark.parametrize("names", [None, [], ["best", "scores"], ["best"]])
def test_runs_agree_at_any_size_and_their_results_stay(names, sessions):
    feeds = [FEED, FEED | {"x": FEED["x"][:1, ::-2]}, FEED | {"x": FEED["x"].tolist(), "count": np.array(3)}]
    ours, theirs = ([y for feed in feeds for y in session.run(names, feed)] for session in sessions)
    assert_agree(ours, theirs)
    assert all(y.flags.writeable for y in ours)


@pytest.mark.parametrize(
    ("names", "feed"),
    [
        (None, {"x": FEED["x"]}),
        (None, FEED | {"more": FEED["x"]}),
        (None, FEED | {"x": np.float64(FEED["x"])}),
        (None, FEED | {"x": FEED["x"][0]}),
        (None, FEED | {"x": FEED["x"][..., :2]}),
        (["none"], FEED),
    ],
)
def test_a_bad_call_raises_the_same_kind_of_error(names, feed, sessions):
    kinds = []
    for session in sessions:
        with pytest.raises(Exception, match=r"x|count|more|none|type") as raised:
            session.run(names, feed)
        kinds.append(raised.type.__name__)
        assert session.run(["best"], FEED)[0].shape == (2, 5, 2)
    assert kinds[0] == kinds[1]


@pytest.mark.parametrize(("content", "kind"), [(None, "NoSuchFile"), (b"<html>", "InvalidProtobuf")])
def test_a_bad_file_raises_the_same_kind_of_error(content, kind, tmp_path):
    if content:
        (tmp_path / "bad.onnx").write_bytes(content)
    for module in MODULES:
        with pytest.raises(Exception, match=r"bad\.onnx") as raised:
            module.InferenceSession(str(tmp_path / "bad.onnx"))
        assert raised.type.__name__ == kind


def test_bound_values_and_options(path):
    results = []
    for module in MODULES:
        options, best = module.SessionOptions(), module.OrtValue.ortvalue_from_shape_and_type([2, 5, 2], np.int64)
        options.intra_op_num_threads, options.graph_optimization_level = 2, module.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.add_free_dimension_override_by_name("batch", 2)
        session = module.InferenceSession(path.read_bytes(), options)
        assert session.get_inputs()[0].shape == [2, None, 3]
        binding = session.io_binding()
        binding.bind_cpu_input("x", FEED["x"])
        binding.bind_ortvalue_input("count", module.OrtValue.ortvalue_from_numpy(FEED["count"]))
        binding.bind_output("scores")
        binding.bind_ortvalue_output("best", best)
        session.run_with_iobinding(binding, run := module.RunOptions())
        results.append([*binding.copy_outputs_to_cpu(), best.numpy()])
        run.terminate = True
        with pytest.raises(Exception, match="terminate"):
            session.run(None, FEED, run)
    assert_agree(*results)


def test_a_model_of_unstated_rank_is_translated_for_each_shape():
    net = OnnxNet()
    session = hone.onnxruntime.InferenceSession(net.model(net.Softmax(net.input("x", None))).SerializeToString())
    for shape in [(2,), (1, 4), (2, 1, 5), (3, 2), (1, 1), (2,)]:
        assert_agree(session.run(None, {"x": np.zeros(shape, np.float32)}), [np.full(shape, 1 / shape[-1], np.float32)])


def test_threads_may_share_a_session(sessions):
    feeds = [FEED | {"x": np.float32(RNG.normal(size=(1, length % 7 + 1, 3)))} for length in range(200)]
    with ThreadPoolExecutor(4) as pool:
        ours, theirs = (list(pool.map(lambda feed, run=session.run: run(None, feed)[0], feeds)) for session in sessions)
    assert_agree(ours, theirs)


def test_installing_after_the_import_is_refused():
    with pytest.raises(RuntimeError, match="imported already"):
        hone.onnxruntime.install()


def test_magika_runs_on_it_unchanged():
    root = Path(__file__).parents[3]
    files = [__file__, root / "README.md", root / "include/hone/hone.h", root / "examples/shapes/triangle.png"]
    ours, theirs = (output_of(sys.executable, "-c", IDENTIFY, runtime, *files) for runtime in ("hone", "onnxruntime"))
    assert ours == theirs
    assert ours.startswith("python")
