"""What `hone codegen` promises of its files, its memory and its errors."""

import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from commands import assert_error, output_of, succeeded, write
from firmware import CORTEX_M4, STRICT, assert_like_host, execute, generate, random_runs
from nets import Net, Scale
from programs import Program


def tower(names=(None, None)):
    rng, net = np.random.default_rng(0), Net()
    x = net.input([1, 32, 32, 3], name=names[0])
    for depth, channels in [(3, 16), (16, 16), (16, 2)]:
        x = net.conv(x, rng.normal(0, 0.2, [channels, 3, 3, depth]), rng.normal(0, 1, channels))
    return net.finish(net.op("TANH", [x], name=names[1]))


def test_budget_is_met_or_the_least_is_named(hone_cli, tmp_path):
    content = tower()
    runs = random_runs(content, 1)
    least = generate(hone_cli, tmp_path, content, runs, prefix="least")
    roomy = generate(hone_cli, tmp_path, content, runs, "--max-ram", "256K", prefix="roomy")
    bytes_needed = least.report["ram_bytes"]
    assert bytes_needed < 32 * 32 * 16 * 4 < roomy.report["ram_bytes"] <= 256 * 1024
    assert roomy.report["flash_bytes"] < least.report["flash_bytes"]
    assert f"#define LEAST_ARENA_BYTES {bytes_needed}\n" in (tmp_path / "least.h").read_text()
    assert_like_host([least, roomy])

    model = tmp_path / "least.tflite"
    assert str(bytes_needed) in succeeded(hone_cli("codegen", model, tmp_path / "exact", "--max-ram", bytes_needed))
    assert_error(hone_cli("codegen", model, tmp_path / "tight", "--max-ram", bytes_needed - 1), model, bytes_needed)
    assert not (tmp_path / "tight").exists()


def test_inputs_are_overwritten_unless_kept(hone_cli, tmp_path):
    content = tower()
    runs = random_runs(content, 1)
    free = generate(hone_cli, tmp_path, content, runs, prefix="lent")
    kept = generate(hone_cli, tmp_path, content, runs, "--keep-inputs", prefix="kept")
    assert "may overwrite the inputs" in (tmp_path / "lent.h").read_text()
    assert "may overwrite" not in (tmp_path / "kept.h").read_text()
    for model, survives in [(free, False), (kept, True)]:
        model.expected = [x for inputs in runs for x in inputs]
        calls = model.each_port("feed", "input", 1) + model.run + model.each_port("emit", "input", 1)
        _, [[after]] = execute([model], calls=model.in_arena(calls))
        assert np.array_equal(after, runs[0][0]) == survives


@pytest.mark.parametrize("name", ["a */ b /* c", "why??/", "end\\", "line\nbreak", 'größe "%s" {0}', "x" * 5000])
def test_any_tensor_name_compiles_clean(name, hone_cli, tmp_path):
    model = write(tmp_path / "model.tflite", tower([name, name + "/"]))
    succeeded(hone_cli("codegen", model, tmp_path))
    output_of("gcc", *STRICT, "-fsyntax-only", tmp_path / "model.c")
    output_of("g++", "-x", "c++", *STRICT[1:], "-fsyntax-only", tmp_path / "model.h")


@pytest.mark.parametrize("prefix", ["", "9lives", "a-b", "../up", "Math", "_x"])
def test_prefix_must_suit_c(prefix, hone_cli, tmp_path):
    assert_error(hone_cli("codegen", write(tmp_path / "m.tflite", tower()), tmp_path, "--prefix", prefix), "prefix")


@pytest.mark.parametrize("prefix", ["kernel", "layer", "data", "tensor", "target", "Index", "find", "FORM", "int8"])
def test_prefix_may_be_a_word_of_the_kernels(prefix, hone_cli, tmp_path):
    succeeded(hone_cli("codegen", write(tmp_path / "m.tflite", tower()), tmp_path, "--prefix", prefix))
    output_of("gcc", *STRICT, "-fsyntax-only", tmp_path / f"{prefix}.c")


def test_object_exports_two_names_and_needs_no_heap(hone_cli, tmp_path):
    model = generate(hone_cli, tmp_path, tower(), [])
    output_of(*CORTEX_M4, "-c", "-fdata-sections", model.source, "-o", tmp_path / "model.o")
    symbols = [line.split()[-2:] for line in output_of("arm-none-eabi-nm", tmp_path / "model.o").splitlines()]
    assert {name for kind, name in symbols if kind == "T"} == {"model_reset", "model_run"}
    assert {name for kind, name in symbols if kind == "U"} <= {"tanhf", "memcpy", "memset"}
    assert {kind for kind, _ in symbols} <= set("TtUr")
    sections = output_of("arm-none-eabi-objdump", "-h", tmp_path / "model.o")
    assert set(re.findall(r"\.rodata\.data_\d+ .* (\S+)", sections)) == {"2**4"}
    assert not re.search("pool|softmax|depthwise", model.source.read_text())


def test_each_row_of_fully_connected_has_its_scale(hone_cli, tmp_path):
    net = Net()
    weights = net.constant([[2, 4], [2, 4]], np.int8, Scale([1, 0.5]))
    y = net.op("FULLY_CONNECTED", [net.input([1, 2], np.int8, Scale(1)), weights, -1])
    model = generate(hone_cli, tmp_path, net.finish(y), [[np.int8([[10, 5]])]])
    assert execute([model], CORTEX_M4)[1][0][0].tolist() == [[40, 20]]


def test_outputs_can_be_copied_to_inputs(hone_cli, tmp_path):
    """Fibonacci, where one output is an input under another shape, and both would fit in place."""
    net = Net()
    older, newer = net.input([4]), net.input([4])
    content = net.finish(net.op("RESHAPE", [newer, net.ints([4])]), net.binary("ADD", older, newer))
    model = generate(hone_cli, tmp_path, content, [[np.float32([0, 1, 2, 3]), np.ones(4, np.float32)]])
    copies = "".join(f"memcpy(model_input_{at}(arena), model_output_{at}(arena), 16);" for at in (1, 0))
    loop = f"for (int run = 0; run < 5; ++run) {{ {model.run} {copies} }}"
    calls = model.each_port("feed", "input", 2) + loop + model.each_port("emit", "output", 2)
    _, [outputs] = execute([model], calls=model.in_arena(calls))
    assert [values.tolist() for values in outputs] == [[5, 8, 11, 14], [8, 13, 18, 23]]


def test_variables_live_in_the_arena_until_a_reset(hone_cli, tmp_path):
    net = Program()
    start = net.subgraph()
    start.assign(start.variable("total"), start.constant(np.arange(300)))
    net.node("CALL_ONCE", [], [], schema.CallOnceOptionsT(start.returns()))
    handle = net.variable("total")
    total = net.binary("ADD", net.read(handle, [300]), net.input([1]))
    net.assign(handle, total)
    content = net.finish(net.op("SLICE", [total, net.ints([298]), net.ints([2])]))
    model = generate(hone_cli, tmp_path, content, [[np.float32([1])]] * 4)
    assert model.report["ram_bytes"] >= 300 * 4
    step = model.each_port("feed", "input", 1) + model.run + model.each_port("emit", "output", 1)
    _, [outputs] = execute([model], calls=model.in_arena(step * 3 + "model_reset(arena, MODEL_ARENA_BYTES);" + step))
    assert [values[0] for values in outputs] == [299, 300, 301, 299]


def test_all_unsupported_nodes_are_listed_at_once(hone_cli, tmp_path):
    net = Net()
    weights = net.constant(np.ones([3, 4]), np.int8, Scale(0.5))
    hybrid = net.op("FULLY_CONNECTED", [net.input([1, 4]), weights, -1])
    y = net.op("CUMSUM", [net.op("RELU", [hybrid]), net.ints(1)])
    done = hone_cli("codegen", write(tmp_path / "m.tflite", net.finish(y)), tmp_path / "out")
    assert_error(done, "m.tflite", "FULLY_CONNECTED", "INT8 weights under float activations", "CUMSUM")
    assert "RELU" not in done.stderr
    assert not (tmp_path / "out").exists()
