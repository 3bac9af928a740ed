"""Runs models in LiteRT and in Hone, and holds their answers to the project's rule for numbers."""

import os

import numpy as np
import onert
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import hone
from nets import parse, random_array
from runtimes import in_onert

BACKENDS = ("reference", "cpu")
# Of the largest value of the tensor.
OPERATOR_TOLERANCE = 1e-4
MODEL_TOLERANCE = 5e-4
# How many cases each seeded test draws.
DRAWS = int(os.environ.get("HONE_TEST_DRAWS", "20"))


def litert(content, path="reference"):
    """`path` is "reference", "builtin" for LiteRT's own fast kernels, or "xnnpack" for its default."""
    resolver = {
        "reference": OpResolverType.BUILTIN_REF,
        "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        "xnnpack": OpResolverType.AUTO,
    }[path]
    # Where it reuses memory, LiteRT can let a node that no output needs overwrite a tensor that one does.
    options = {"experimental_op_resolver_type": resolver, "experimental_preserve_all_tensors": path == "reference"}
    return Interpreter(model_content=content, num_threads=1, **options)


def run_in_turn(interpreter, runs):
    """The outputs of all runs in one list. State carries over from each run to the next."""
    interpreter.allocate_tensors()
    outputs = []
    for inputs in runs:
        for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], np.asarray(values, details["dtype"]))
        interpreter.invoke()
        outputs += [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]
    return outputs


def run(interpreter, inputs):
    return run_in_turn(interpreter, [inputs])


def run_at_sizes(interpreter, inputs):
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.resize_tensor_input(details["index"], np.shape(values), strict=True)
    return run(interpreter, inputs)


def run_resized(content, inputs):
    """In LiteRT, at the sizes of these inputs."""
    return run_at_sizes(litert(content), inputs)


def run_hone(content, inputs, backend="cpu"):
    return run(hone.Interpreter(model_content=content, backend=backend), inputs)


def run_real(interpreter, inputs):
    """Like run(), but takes and gives real values where the model has quantised ones."""

    def store(details, values):
        scale, zero_point = details["quantization"]
        if scale == 0:
            return values
        limits = np.iinfo(details["dtype"])
        return np.clip(np.round(np.asarray(values) / scale) + zero_point, limits.min, limits.max)

    def load(details, values):
        scale, zero_point = details["quantization"]
        return (values.astype(np.float32) - zero_point) * scale if scale else values

    outputs = run(interpreter, list(map(store, interpreter.get_input_details(), inputs)))
    return list(map(load, interpreter.get_output_details(), outputs))


def random_inputs(content, rng):
    return [random_array(rng, details["shape"], details["dtype"]) for details in litert(content).get_input_details()]


def distance(actual, expected):
    return np.abs(actual - expected).max(initial=0) / max(np.abs(expected).max(initial=0), 1e-30)


def cosine(actual, expected):
    ours, theirs = (np.asarray(values, np.float64).ravel() for values in (actual, expected))
    return ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs))


def assert_agree(actual, expected, tolerance=OPERATOR_TOLERANCE, context=""):
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), context
        if theirs.dtype == np.float16:
            # Floats within the tolerance may round to neighbouring halves.
            assert distance(ours.astype(np.float32), theirs.astype(np.float32)) <= tolerance + 2**-10, context
        elif theirs.dtype.kind in "fc":
            assert distance(ours, theirs) <= tolerance, context
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=context)


def assert_sound_file(content):
    """Holds a file that Hone wrote to execution order and the buffer rule."""
    model = parse(content)
    graph = model.subgraphs[0]
    filled = {index for index, buffer in enumerate(model.buffers) if buffer.data is not None and len(buffer.data)}
    assert 0 not in filled
    empty = [tensor.buffer for tensor in graph.tensors if tensor.buffer not in filled]
    assert 0 not in empty
    assert len(empty) == len(set(empty))

    ready = {-1, *graph.inputs, *(index for index, tensor in enumerate(graph.tensors) if tensor.buffer in filled)}
    for node in graph.operators:
        assert ready.issuperset(node.inputs)
        ready.update(node.outputs)
    assert ready == {-1, *range(len(graph.tensors))}


def run_onert_package(path, inputs):
    return list(*in_onert(path, [inputs]))


def run_onert(content, inputs, folder):
    """Runs a .circle model in ONE's runtime, which reads only from files."""
    (folder / "onert.circle").write_bytes(content)
    return onert.infer.session(str(folder / "onert.circle")).infer(inputs)
