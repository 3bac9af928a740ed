"""nnpackages: written by `hone pack` for ONE's runtime, and read from folders and zips."""

import json
import shutil
import stat
import struct
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import hone
from commands import assert_error, succeeded, write
from nets import Net, Scale
from oracles import MODEL_TOLERANCE, assert_agree, litert, random_inputs, run, run_onert_package
from programs import Program

X = np.float32([[1, -2, 3, -4]])


def finish(net, *outputs):
    """ONE's runtime wants the shapes of results stated."""
    for output in outputs:
        net.graph.tensors[output].shape = [1, 4]
    return net.finish(*outputs)


def first_model():
    net = Net()
    x = net.input([1, 4], name="x")
    return finish(net, net.op("RELU", [x], name="positive"), net.binary("MUL", x, net.constant([10]), name="large"))


def second_model():
    net = Net()
    inputs = [net.input([1, 4], name=name) for name in ("large", "positive")]
    return finish(net, net.binary("SUB", *inputs, name="y"))


def echo(shape=(1, 4), dtype=np.float32, scale=None):
    net = Net()
    return net.finish(net.input(shape, dtype, scale))


WIRING = {
    "pkg-inputs": ["1:0:0"],
    "pkg-outputs": ["0:0:0", "1:0:0"],
    "model-connect": [{"from": "1:0:0", "to": ["0:0:1"]}, {"from": "1:0:1", "to": ["0:0:0"]}],
}
CHAIN = {"pkg-inputs": ["0:0:0"], "pkg-outputs": ["1:0:0"], "model-connect": [{"from": "0:0:0", "to": ["1:0:0"]}]}
WIRED_OUTPUTS = [[[9, -20, 27, -40]], [[1, 0, 3, 0]]]


def entries_of(contents, **keys):
    models = {f"m{number}.tflite": content for number, content in enumerate(contents)}
    manifest = {"major-version": "1", "minor-version": "3", "patch-version": "0", "configs": [""]}
    manifest |= {"models": list(models), "model-types": ["tflite"] * len(models), **keys}
    return {"metadata/MANIFEST": json.dumps(manifest, indent=2).encode(), **models}


def links(*pairs):
    return {"model-connect": [{"from": source, "to": [target]} for source, target in pairs]}


def wired(**keys):
    return entries_of([second_model(), first_model()], **(WIRING | keys))


def as_folder(path, entries):
    for name, content in entries.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        write(path / name, content)
    return path


def as_zip(path, entries, rename=lambda name: name):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in entries.items():
            archive.writestr(rename(name), content)
    return path


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_hone(package, *inputs):
    return [output.tolist() for output in run(hone.Interpreter(str(package)), inputs)]


def in_onert(package, *inputs):
    return [output.tolist() for output in run_onert_package(package, list(inputs))]


@pytest.mark.parametrize("suffix", [".tflite", ".circle"])
def test_one_s_runtime_runs_the_folder_and_the_unpacked_zip(hone_cli, example, tmp_path, suffix):
    model = tmp_path / f"my model{suffix}"
    succeeded(hone_cli("convert", example / "shapes.tflite", model))
    succeeded(hone_cli("pack", model, f"{tmp_path}/out/shapes/"))
    succeeded(hone_cli("pack", model, tmp_path / "shapes.zip"))
    shutil.unpack_archive(tmp_path / "shapes.zip", tmp_path / "unzipped")
    assert files_in(tmp_path / "unzipped") == files_in(tmp_path / "out")
    assert (tmp_path / "out/shapes" / model.name).read_bytes() == model.read_bytes()

    source = (example / "shapes.tflite").read_bytes()
    inputs = random_inputs(source, np.random.default_rng(0))
    expected = run(litert(source), inputs)
    assert_agree(run_onert_package(tmp_path / "out/shapes", inputs), expected, MODEL_TOLERANCE)
    for package in ("out/shapes", "shapes.zip"):
        assert_agree(run(hone.Interpreter(str(tmp_path / package)), inputs), expected, MODEL_TOLERANCE)
        assert succeeded(hone_cli("inspect", tmp_path / package)) == succeeded(hone_cli("inspect", model))


def test_a_zip_does_not_depend_on_the_time_zone(hone_cli, tmp_path):
    write(tmp_path / "a.tflite", first_model())
    contents = set()
    for zone in ("UTC0", "KST-9"):
        succeeded(hone_cli("pack", "a.tflite", "a.ZIP", cwd=tmp_path, env={"TZ": zone}))
        contents.add((tmp_path / "a.ZIP").read_bytes())
    assert len(contents) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.ZIP", "a.tflite"]


def test_packing_again_replaces_the_models_and_keeps_other_files(hone_cli, tmp_path):
    package = as_folder(tmp_path / "package", wired() | {"metadata/tc/input.h5": b"mine"})
    succeeded(hone_cli("pack", write(tmp_path / "a.tflite", first_model()), package))
    assert set(files_in(tmp_path)) == {"a.tflite"} | {
        f"package/{name}" for name in ("a.tflite", "metadata/MANIFEST", "metadata/tc/input.h5")
    }
    assert in_hone(package, X) == [[[1, 0, 3, 0]], [[10, -20, 30, -40]]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.tflite", "package/metadata"], "neither empty nor a package"),
        (["a.tflite", "."], "cannot replace the working directory"),
        (["a.tflite", "a.tflite"], "'a.tflite' is a file"),
        (["a.tflite", "missing.tflite", "package"], "missing.tflite: cannot open"),
        (["a.tflite", "./a.tflite", "package"], "two of the models are called 'a.tflite'"),
        (["a.tflite", "wide.tflite", "package"], "it gives FLOAT32 [1, 4] to an input of FLOAT32 [1, 5]"),
        (["a.tflite"], "PATHS"),
    ],
)
def test_a_refused_package_leaves_everything_as_it_was(hone_cli, tmp_path, arguments, message):
    net = Net()
    as_folder(tmp_path, {"a.tflite": first_model(), "wide.tflite": net.finish(net.input([1, 5], name="large"))})
    as_folder(tmp_path / "package", wired())
    before = files_in(tmp_path)
    assert_error(hone_cli("pack", *arguments, cwd=tmp_path), message)
    assert files_in(tmp_path) == before


def test_several_models_are_packed_by_the_names_of_their_tensors(hone_cli, tmp_path):
    net = Net()
    third = finish(net, net.binary("ADD", net.input([1, 4], name="y"), net.input([1, 4], name="x")))
    as_folder(tmp_path, {"a.tflite": first_model(), "b.tflite": second_model(), "c.tflite": third})
    succeeded(hone_cli("pack", "a.tflite", "b.tflite", "c.tflite", "package", cwd=tmp_path))
    assert in_hone(tmp_path / "package", X) == in_onert(tmp_path / "package", X) == [[[10, -22, 30, -44]]]


FORMS = {
    "folder": as_folder,
    "zip": as_zip,
    "zip of a folder": lambda path, entries: as_zip(path, entries, lambda name: f"./top/{name}"),
    "zip of Windows": lambda path, entries: as_zip(path, entries, lambda name: f"top/{name}".replace("/", "\\")),
    "manifest of Windows": lambda path, entries: as_folder(
        path, entries | {"metadata/MANIFEST": b"\xef\xbb\xbf" + entries["metadata/MANIFEST"].replace(b"\n", b"\r\n")}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_connected_models_run_whatever_their_order_in_the_manifest(hone_cli, tmp_path, form):
    package = FORMS[form](tmp_path / "package", wired())
    np.save(tmp_path / "x.npy", X)
    result = hone_cli("run", package, "--input", f"x={tmp_path}/x.npy", "--output-dir", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert [np.load(tmp_path / f"{name}.npy").tolist() for name in ("y", "positive")] == WIRED_OUTPUTS


def test_the_other_commands_take_connected_models(hone_cli, tmp_path):
    package = as_zip(tmp_path / "package.zip", wired())
    totals = json.loads(succeeded(hone_cli("inspect", package, "--json")))["totals"]
    assert totals["operator_counts"] == {"RELU": 1, "MUL": 1, "SUB": 1}
    assert json.loads(succeeded(hone_cli("bench", package, "--runs", 2, "--json")))["runs"] == 2
    succeeded(hone_cli("codegen", package, tmp_path))
    assert "MODEL_OUTPUT_1_COUNT 4" in (tmp_path / "model.h").read_text()
    succeeded(hone_cli("convert", package, tmp_path / "joined.tflite", "--input-shape", "2,4"))
    succeeded(hone_cli("compare", package, tmp_path / "joined.tflite", "--input-shape", "2,4"))
    outputs = run(litert((tmp_path / "joined.tflite").read_bytes()), [np.concatenate([X, X])])
    assert [output[1:].tolist() for output in outputs] == WIRED_OUTPUTS


def test_floats_are_quantised_between_models_as_in_one_s_runtime(tmp_path):
    def doubling(*form):
        net = Net()
        x = net.input([1, 4], *form)
        return finish(net, net.binary("ADD", x, x))

    models = [doubling(), doubling(np.uint8, Scale(0.75, 100)), doubling()]
    keys = {"pkg-inputs": ["0:0:0"], "pkg-outputs": ["2:0:0"], **links(("0:0:0", "1:0:0"), ("1:0:0", "2:0:0"))}
    package = as_folder(tmp_path, entries_of(models, **keys))
    assert in_hone(package, X) == in_onert(package, X) == [[[9, -15, 24, -33]]]


def test_each_model_keeps_its_own_subgraphs_and_variables(tmp_path):
    def accumulator(start):
        net = Program()
        setup = net.subgraph()
        setup.assign(setup.variable("sum"), setup.constant([start]))
        net.node("CALL_ONCE", [], [], schema.CallOnceOptionsT(setup.returns()))
        handle = net.variable("sum")
        total = net.binary("ADD", net.read(handle, [1]), net.input([1]))
        net.assign(handle, total)
        return net.finish(total)

    interpreter = hone.Interpreter(str(as_folder(tmp_path, entries_of([accumulator(10), accumulator(500)], **CHAIN))))
    assert [run(interpreter, [[1]])[0].item() for _ in range(2)] == [511, 523]


def test_what_is_not_used_is_said(hone_cli, tmp_path):
    entries = entries_of([first_model(), second_model()], configs=["config.cfg"], **{"pkg-input": []})
    result = hone_cli("inspect", as_folder(tmp_path, entries))
    assert "RELU" in succeeded(result) and "SUB" not in result.stdout
    for warning in ("only the first is used", "'config.cfg' has settings", "did you mean 'pkg-inputs'?"):
        assert warning in result.stderr


BAD_PACKAGES = {
    "'../outside.tflite' points outside": entries_of([echo()], models=["../outside.tflite"]),
    "'metadata/../../outside.tflite' points outside": entries_of([echo()], models=["metadata/../../outside.tflite"]),
    "'/outside.tflite' points outside": entries_of([echo()], models=["/outside.tflite"]),
    "configs[0]: '../../a.cfg' points outside": entries_of([echo()], configs=["../../a.cfg"]),
    "is no file name": entries_of([echo()], models=["m0.tflite\0"]),
    "missing.tflite: ": entries_of([echo()], models=["missing.tflite"]),
    "lists no 'models'": entries_of([]),
    "limit is 1024": entries_of([echo()], models=["m0.tflite"] * 1025),
    "have 2 and 1 entries": entries_of([echo()], models=["m0.tflite"] * 2),
    "models: it must be a list": entries_of([echo()], models="m0.tflite"),
    "type 'tvn' is not supported": entries_of([echo()], **{"model-types": ["tvn"]}),
    "only version 1": entries_of([echo()], **{"major-version": "2"}),
    "m0.tflite: it is not a TFLite or Circle model": entries_of([b"text"]),
    "MANIFEST: it is not JSON": {"metadata/MANIFEST": b'{"models": ['},
    "it must be an object": {"metadata/MANIFEST": b"[]"},
    "the key 'models' twice": {"metadata/MANIFEST": b'{"models": [], "models": []}'},
    "nested more than": {"metadata/MANIFEST": b"[" * 100_000},
    "larger than": {"metadata/MANIFEST": b" " * 2_000_000},
    "save it as UTF-8": {"metadata/MANIFEST": "{}".encode("utf-16")},
    "'1:0' is not MODEL:SUBGRAPH:POSITION": wired(**{"pkg-inputs": ["1:0"]}),
    "'1:0:-1' is not MODEL:SUBGRAPH:POSITION": wired(**{"pkg-inputs": ["1:0:-1"]}),
    "only subgraph 0": wired(**{"pkg-inputs": ["1:1:0"]}),
    "'2:0:0' names no model": wired(**{"pkg-outputs": ["2:0:0"]}),
    "'0:0:1' does not exist: m0.tflite has 1 output": wired(**{"pkg-outputs": ["0:0:1"]}),
    "no 'pkg-outputs'": wired(**{"pkg-outputs": []}),
    "'0:0:0' is fed twice": wired(**{"pkg-inputs": ["1:0:0", "0:0:0"]}),
    "'0:0:1' of m0.tflite is in neither": wired(**links(("1:0:1", "0:0:0"))),
    "cycle: 'm0.tflite' needs 'm1.tflite' needs 'm0.tflite'": entries_of(
        [echo(), echo()], **{"pkg-outputs": ["0:0:0"]}, **links(("0:0:0", "1:0:0"), ("1:0:0", "0:0:0"))
    ),
    "FLOAT32 [1, 4] to an input of FLOAT32 [4, 1]": entries_of([echo(), echo((4, 1))], **CHAIN),
    "FLOAT32 [1, 4] to an input of INT32 [1, 4]": entries_of([echo(), echo(dtype=np.int32)], **CHAIN),
    "different scales": entries_of([echo(dtype=np.int8, scale=Scale(size)) for size in (1, 2)], **CHAIN),
}


@pytest.mark.parametrize("message", BAD_PACKAGES)
@pytest.mark.parametrize("form", [as_folder, as_zip])
def test_a_bad_package_is_refused(hone_cli, tmp_path, form, message):
    write(tmp_path / "outside.tflite", echo())
    package = form(tmp_path / "package", BAD_PACKAGES[message])
    assert_error(hone_cli("inspect", package), f"error: {package}: ", message)


@pytest.mark.parametrize("name", ["m0.tflite", "metadata/MANIFEST", "metadata"])
def test_a_link_may_not_leave_the_folder(hone_cli, tmp_path, name):
    package = as_folder(tmp_path / "package", entries_of([echo()]))
    (package / name).symlink_to((package / name).rename(package / "inside"))
    succeeded(hone_cli("inspect", package))
    (package / "inside").symlink_to((package / "inside").rename(tmp_path / "package-outside"))
    assert_error(hone_cli("inspect", package), "points outside the package")


def test_a_zip_may_hold_no_link_and_no_name_that_leaves_it(hone_cli, tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    for entry, message in [
        (link, "'link' is a link"),
        ("./m0.tflite", "twice"),
        *((name, "points outside") for name in ("../a", "/a", "b\\..\\..\\a", "C:\\a")),
    ]:
        assert_error(hone_cli("inspect", as_zip(tmp_path / "a.zip", entries_of([echo()]) | {entry: b"a"})), message)
    assert_error(hone_cli("inspect", as_zip(tmp_path / "a.zip", {"a": b"a"})), "it is a zip, but no package")


def test_a_zip_bomb_is_refused_whether_or_not_it_states_its_size(hone_cli, tmp_path):
    package = as_zip(tmp_path / "a.zip", entries_of([bytes(70 << 20)]))
    assert_error(hone_cli("inspect", package), "m0.tflite: it would unpack to 73400320 bytes")
    write(package, package.read_bytes().replace(struct.pack("<I", 70 << 20), struct.pack("<I", 1000)))
    assert_error(hone_cli("inspect", package), "m0.tflite: it does not have the 1000 bytes")


def test_a_damaged_zip_is_refused_or_gives_the_same_answers(tmp_path):
    content = as_zip(tmp_path / "a.zip", wired()).read_bytes()
    rng = np.random.default_rng(0)
    refused = 0
    for position in rng.integers(0, len(content), 200):
        damaged = bytearray(content)
        damaged[position] ^= rng.integers(1, 256)
        try:
            assert in_hone(write(tmp_path / "a.zip", damaged), X) == WIRED_OUTPUTS
        except ValueError:
            refused += 1
    assert refused > 100
