"""Resizing, views and inner tensors in hone.Interpreter, and the module's compiler functions."""

import numpy as np
import pytest

import hone
from nets import VALID, Net
from oracles import assert_agree, litert, run, run_real

LOADERS = [litert, lambda content: hone.Interpreter(model_content=content)]


def reshaped_to(sizes):
    net = Net()
    x = net.input([1, 4], signature=[-1, 4])
    return net.finish(net.op("RELU", [net.op("RESHAPE", [x, net.ints(sizes)], name="rows")]))


@pytest.mark.parametrize("load", LOADERS)
def test_a_resized_input_resizes_the_output(load):
    interpreter = load(reshaped_to([-1, 4]))
    interpreter.allocate_tensors()
    interpreter.resize_tensor_input(0, [3, 4], strict=True)
    assert interpreter.get_input_details()[0]["shape"].tolist() == [3, 4]
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    assert run(interpreter, [np.ones((3, 4))])[0].tolist() == [[1] * 4] * 3
    assert interpreter.get_output_details()[0]["shape"].tolist() == [3, 4]
    with pytest.raises(RuntimeError):
        interpreter.resize_tensor_input(0, [3, 8], strict=True)


def test_a_resize_that_does_not_fit_names_both_sizes_and_leaves_the_old_shape():
    interpreter = hone.Interpreter(model_content=reshaped_to([1, 4]))
    interpreter.allocate_tensors()
    interpreter.resize_tensor_input(0, [3, 4])
    with pytest.raises(RuntimeError, match=r"'rows' \(RESHAPE\): cannot reshape \[3, 4\].* to \[1, 4\]"):
        interpreter.allocate_tensors()
    assert run(interpreter, [[[1, -2, 3, -4]]])[0].tolist() == [[1, 0, 3, 0]]


def test_a_model_whose_open_axes_start_too_small_runs_once_it_is_resized(convert):
    net = Net()
    x = net.input([1, 1, 1, 1], signature=[1, -1, -1, 1])
    model = net.finish(net.conv(x, np.ones((1, 3, 3, 1)), [0], padding=VALID))
    for content in (model, convert(model)):
        interpreter = hone.Interpreter(model_content=content)
        with pytest.raises(RuntimeError, match="does not fit"):
            interpreter.allocate_tensors()
        interpreter.resize_tensor_input(0, [1, 3, 4, 1])
        assert run(interpreter, [np.ones((1, 3, 4, 1))])[0].ravel().tolist() == [9, 9]


def test_views_write_the_input_and_outlive_a_resize():
    interpreter = hone.Interpreter(model_content=reshaped_to([-1, 4]))
    interpreter.allocate_tensors()
    output = interpreter.tensor(interpreter.get_output_details()[0]["index"])
    before = output()
    interpreter.tensor(0)()[0] = [1, -2, 3, -4]
    interpreter.invoke()
    interpreter.resize_tensor_input(0, [2, 4])
    interpreter.allocate_tensors()
    assert before.tolist() == [[1, 0, 3, 0]]
    assert output().shape == (2, 4)


def test_preserved_tensors_are_litert_s(example):
    content, inputs = (example / "shapes.tflite").read_bytes(), [np.load(example / "calibration.npy")[:1]]
    ours, theirs = hone.Interpreter(model_content=content, experimental_preserve_all_tensors=True), litert(content)
    for interpreter in (ours, theirs):
        run(interpreter, inputs)
    # LiteRT lists its own temporaries after the file's tensors.
    for mine, expected in zip(ours.get_tensor_details(), theirs.get_tensor_details(), strict=False):
        assert (mine["name"], mine["index"], mine["dtype"]) == (expected["name"], expected["index"], expected["dtype"])
        assert_agree([ours.get_tensor(mine["index"])], [theirs.get_tensor(mine["index"])])


def test_convert_and_quantize_write_what_the_commands_write(example, tmp_path, convert, quantize):
    source, samples = example / "shapes.tflite", np.load(example / "calibration.npy")
    hone.convert(source, tmp_path / "a.circle")
    assert (tmp_path / "a.circle").read_bytes() == convert(source.read_bytes(), suffix=".circle")
    for data in (samples, example / "calibration.npy"):
        hone.quantize(source.read_bytes(), tmp_path / "b.tflite", data)
        assert (tmp_path / "b.tflite").read_bytes() == quantize(source.read_bytes(), samples)
    assert run_real(litert((tmp_path / "b.tflite").read_bytes()), [samples[2:3]])[0].argmax() == 2
    with pytest.raises(ValueError, match="first axis must count samples"):
        hone.quantize(source, tmp_path / "c.tflite", samples[:, :5])
    assert not (tmp_path / "c.tflite").exists()


def test_the_docs_list_the_command_s_operators(hone_cli, request):
    names = [row.split("|")[1].strip() for row in hone_cli("ops").stdout.splitlines()[2:]]
    assert f"run: {', '.join(names)}." in " ".join((request.config.rootpath / "docs/operators.md").read_text().split())


def test_a_resize_that_changes_a_convolution_s_groups_packs_its_weights_again():
    net, rng = Net(), np.random.default_rng(0)
    model = net.finish(net.conv(net.input([1, 4, 4, 2]), rng.normal(size=(4, 3, 3, 2)), [1, 2, 3, 4]))
    ours, theirs = hone.Interpreter(model_content=model), litert(model)
    for channels in (2, 4, 2):
        image = rng.normal(size=(1, 4, 4, channels))
        for interpreter in (ours, theirs):
            interpreter.resize_tensor_input(0, image.shape)
        assert_agree(run(ours, [image]), run(theirs, [image]))


@pytest.mark.parametrize("name", ["blazeface_sparse_f16", "dense_blockwise_int4"])
def test_sparse_and_blockwise_constants_are_described_as_in_litert(name, shared):
    model = (shared / f"models/tflite/{name}.tflite").read_bytes()
    ours = hone.Interpreter(model_content=model).get_tensor_details()
    theirs = litert(model, "xnnpack").get_tensor_details()
    assert any(entry["sparsity_parameters"] or entry["quantization_parameters"]["block_size"] for entry in theirs)
    for entry in theirs:
        for key in ("sparsity_parameters", "quantization_parameters"):
            np.testing.assert_equal(ours[entry["index"]][key], entry[key])
