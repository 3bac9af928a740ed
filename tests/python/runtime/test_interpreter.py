"""hone.Interpreter beside LiteRT's class."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter as LiteRt

import hone
from nets import Net, Scale
from oracles import assert_agree, litert, run

X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)


def two_relus():
    net = Net()
    return net.finish(net.op("RELU6", [net.op("RELU", [net.input([2, 3], name="x")])]))


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_details_have_litert_s_keys_types_and_values():
    net = Net()
    net.constant([1])
    tensors = [
        net.input([1, 3], np.int8, Scale(0.1, -7), "z", signature=[-1, 3]),
        net.input([], np.bool_, name="é"),
        net.input([2], np.int8, Scale([0.5, 0.25]), "a"),
        net.input([0, 2], np.int64),
    ]
    content = net.finish(*reversed(tensors))
    ours, theirs = hone.Interpreter(model_content=content), litert(content)
    assert_same(ours.get_input_details(), theirs.get_input_details())
    assert_same(ours.get_output_details(), theirs.get_output_details())


@pytest.mark.parametrize("threads", [None, 3])
def test_a_model_loaded_by_path_gives_litert_s_answers(example, threads):
    path = example / "shapes.tflite"
    inputs = [np.load(example / "calibration.npy")[:1]]
    assert_agree(run(hone.Interpreter(path, num_threads=threads), inputs), run(litert(path.read_bytes()), inputs))


@pytest.mark.parametrize("kind", [hone.Interpreter, LiteRt])
def test_misuse_raises_the_same_exception_types(kind):
    content = two_relus()
    for arguments in [
        {},
        {"model_path": "missing.tflite"},
        {"model_content": b"not a model"},
        {"model_path": "a.tflite", "model_content": content},
        {"model_content": content, "num_threads": 0},
    ]:
        with pytest.raises(ValueError):
            kind(**arguments)
    interpreter = kind(model_content=content)
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    with pytest.raises(ValueError):
        interpreter.set_tensor(0, X)
    interpreter.allocate_tensors()
    for index, value in [(0, X.T), (0, X.astype(np.float64)), (99, X)]:
        with pytest.raises(ValueError):
            interpreter.set_tensor(index, value)


def test_errors_name_the_tensor_and_both_shapes():
    interpreter = hone.Interpreter(model_content=two_relus())
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match=r"'x' takes float32 \[2, 3\], not float32 \[3, 2\]"):
        interpreter.set_tensor(0, X.T)
    with pytest.raises(ValueError, match=r"tensor 1 .* is an inner tensor"):
        interpreter.get_tensor(1)


def test_strided_and_swapped_arrays_go_in_and_copies_come_out():
    interpreter = hone.Interpreter(model_content=two_relus())
    (first,) = run(interpreter, [X])
    interpreter.set_tensor(0, np.asfortranarray(-X).astype(">f4"))
    interpreter.invoke()
    assert first.tolist() == [[0, 0, 0], [0, 1, 2]]
    assert interpreter.get_tensor(2).tolist() == [[3, 2, 1], [0, 0, 0]]


def test_interpreters_on_several_threads_do_not_disturb_each_other(example):
    def classify(picture):
        return run(hone.Interpreter(example / "shapes.tflite"), [picture[None]])[0].argmax()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(classify, np.load(example / "calibration.npy"))) == [0, 1, 2, 3, 4, 5] * 4
