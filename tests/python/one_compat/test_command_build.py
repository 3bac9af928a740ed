"""hone build, on configs of ONE."""

import numpy as np
import pytest

from commands import assert_error, succeeded
from nets import Net, operators, parse
from oracles import MODEL_TOLERANCE, assert_agree, assert_sound_file, litert, random_inputs, run, run_hone

CONFIG = """[one-build]
one-import-tf=False
one-import-tflite=True
one-import-bcq=False
one-import-onnx=False
one-optimize=True
one-quantize=True
one-pack=False
one-codegen=False

[one-import-tflite]
input_path=./mobilenet_v1_1.0_128.tflite
output_path=./mobilenet_v1_1.0_128.circle

[one-optimize]
input_path=./mobilenet_v1_1.0_128.circle
output_path=./mobilenet_v1_1.0_128.opt.circle
fuse_batchnorm_with_tconv=True

[one-quantize]
input_path=./mobilenet_v1_1.0_128.opt.circle
output_path=./mobilenet_v1_1.0_128.opt.q8.circle
"""
STEM = "mobilenet_v1_1.0_128"
STAGE_FILES = [f"{STEM}.circle", f"{STEM}.opt.circle", f"{STEM}.opt.q8.circle"]


def deconvolution_with_batch_norm():
    rng = np.random.default_rng(0)
    net = Net()
    inputs = [net.ints([1, 8, 8, 2]), net.constant(rng.normal(size=(2, 3, 3, 3))), net.input([1, 4, 4, 3])]
    y = net.op("TRANSPOSE_CONV", inputs, (np.float32, None), strideH=2, strideW=2)
    return net.finish(net.binary("ADD", net.binary("MUL", y, net.constant([2, -3])), net.constant([1, 5])))


@pytest.fixture
def build(hone_cli, tmp_path):
    (tmp_path / f"{STEM}.tflite").write_bytes(deconvolution_with_batch_norm())

    def run_config(text):
        (tmp_path / "build.cfg").write_bytes(text if isinstance(text, bytes) else text.encode())
        return hone_cli("build", "-C", "build.cfg", cwd=tmp_path)

    return run_config


def stage_files(folder):
    return [(folder / name).read_bytes() for name in STAGE_FILES]


@pytest.mark.parametrize("network", ["mobilenet_v1_128_f32", "inception_v3_299_f32"])
def test_one_s_config_builds_a_real_network(build, tmp_path, zoo, network):
    source = (zoo / f"{network}.tflite").read_bytes()
    (tmp_path / f"{STEM}.tflite").write_bytes(source)
    report = succeeded(build(CONFIG))
    assert report.count("outputs    unchanged") == 2
    assert report.count("largest value, SQNR") == 1

    _, optimised, quantised = stage_files(tmp_path)
    inputs = random_inputs(source, np.random.default_rng(0))
    assert_agree(run_hone(optimised, inputs), run(litert(source, "xnnpack"), inputs), MODEL_TOLERANCE)
    assert len(quantised) < 0.27 * len(source)
    for content in stage_files(tmp_path):
        assert_sound_file(content)


def test_the_batch_norm_option_folds_and_keeps_the_answers(build, tmp_path):
    assert "operators  1 (was 3)" in succeeded(build(CONFIG))
    imported, optimised, _ = stage_files(tmp_path)
    assert imported[4:8] == b"CIR0"
    assert operators(imported) == ["TRANSPOSE_CONV", "MUL", "ADD"]
    assert operators(optimised) == ["TRANSPOSE_CONV"]
    source = deconvolution_with_batch_norm()
    inputs = random_inputs(source, np.random.default_rng(0))
    assert_agree(run_hone(optimised, inputs), run(litert(source), inputs))


@pytest.mark.parametrize("value", ["False", "no", "OFF", "0", "False ; later", "False # later"])
def test_an_option_that_is_off_does_not_fold(build, tmp_path, value):
    succeeded(build(CONFIG.replace("tconv=True", f"tconv={value}")))
    assert operators(stage_files(tmp_path)[1]) == ["TRANSPOSE_CONV", "MUL", "ADD"]


def test_one_s_quantiser_defaults_are_used_and_printed(build, tmp_path):
    result = build(CONFIG)
    assert "uint8, one scale a layer, percentiles 1 and 99" in succeeded(result)
    assert "warning:" in result.stderr and "accuracy will suffer" in result.stderr
    assert run_hone(stage_files(tmp_path)[2], [np.zeros((1, 4, 4, 3))])[0].dtype == np.uint8


def test_quantiser_options_are_honoured(build, tmp_path):
    np.save(tmp_path / "a=b.npy", np.linspace(0, 51, 96).reshape(2, 4, 4, 3))
    options = "quantized_dtype=int8\ngranularity=channel\noutput_type=float32\nmode=min_max\ninput_data=a=b.npy\n"
    result = build(CONFIG + options)
    assert "on 2 calibration samples" in succeeded(result)
    assert result.stderr == ""
    quantised = stage_files(tmp_path)[2]
    graph = parse(quantised).subgraphs[0]
    assert graph.tensors[graph.inputs[0]].quantization.scale == pytest.approx([51 / 255])
    assert len(graph.tensors[graph.operators[0].inputs[1]].quantization.scale) == 2
    assert operators(quantised)[-1] == "DEQUANTIZE"


SAME_MEANING = {
    "windows": "\ufeff" + CONFIG.replace("\n", "\r\n"),
    "paths of Windows": CONFIG.replace("=./", '=".\\').replace(".circle", '.circle"').replace(".tflite", '.tflite"'),
    "onecc": CONFIG.replace("one-build", "onecc"),
    "indented": CONFIG.replace("\n", "\n  ").replace("=", " = "),
    "letter case": CONFIG.replace("True", "TRUE").replace("False", "no"),
    "sections reversed": "\n\n".join(reversed(CONFIG.split("\n\n"))),
    "long line": CONFIG.replace("=./", "=" + "./" * 300),
    "comments": CONFIG.replace("circle\n", "circle   ## made here\n# one\n; two\n").replace("True", "True ;on"),
    "a section twice": CONFIG.replace("fuse_batchnorm_with_tconv=True", "")
    + "[one-optimize]\nfuse_batchnorm_with_tconv=True\n",
    "sections that are off": CONFIG + "[one-pack]\nanything=1\n[Environment]\nONECC_ENV=ONECC\n",
    "keys left empty": CONFIG + "input_data=\ngranularity=\n[backend]\ntarget=\n",
    "unsupported but off": CONFIG.replace("tconv=True", "tconv=True\ngenerate_profile_data=False"),
}


@pytest.mark.parametrize("spelling", SAME_MEANING)
def test_other_spellings_give_the_same_bytes(build, tmp_path, spelling):
    succeeded(build(SAME_MEANING[spelling]))
    files = stage_files(tmp_path)
    succeeded(build(CONFIG))
    assert files == stage_files(tmp_path)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            CONFIG.replace("fuse_batchnorm_with_tconv", "fuse_instnrom"),
            "build.cfg:18: [one-optimize] has no option 'fuse_instnrom'; did you mean 'fuse_instnorm'?",
        ),
        (CONFIG + "Granularity=layer", ":23: [one-quantize] has no option 'Granularity'; did you mean 'granularity'?"),
        (CONFIG.replace("output_path", "output-path"), ":13: [one-import-tflite] has no option 'output-path'"),
        (CONFIG.replace("one-optimize=", "one-optimise="), ":6: [one-build] has no option 'one-optimise'"),
        (CONFIG.replace("[one-quantize", "[one-quantise"), ":20: there is no section [one-quantise]; did you mean"),
        (CONFIG.replace("tconv=True", "tconv=maybe"), "fuse_batchnorm_with_tconv: 'maybe' is neither True nor False"),
        (CONFIG.replace("one-pack=False", "one-pack=True"), ":8: one-pack is on, but there is no [one-pack] section"),
        (CONFIG.replace("onnx=False", "onnx=True"), ":5: [one-build] one-import-onnx: only one importer can be on"),
        (CONFIG.replace("=True", "=False"), "switches no stage on"),
        (CONFIG + "output_path=b.circle", ":23: [one-quantize] sets 'output_path' again, after build.cfg:22"),
        (CONFIG + "[one-optimize]\ninput_path=b.circle", ":24: [one-optimize] sets 'input_path' again"),
        (CONFIG.replace("one-pack=False", "include=O"), "include: there is no group of options 'O'"),
        (CONFIG.replace("one-pack=False", "include=fast"), "include: there is no group of options 'fast'"),
        (CONFIG.replace("fuse_batchnorm_with_tconv", "all"), "[one-optimize] has no option 'all'"),
        (CONFIG + "ampq=True", ":23: [one-quantize] ampq: this is not supported by Hone: its own search"),
        (CONFIG + "save_min_max=True", "save_min_max: this is not supported"),
        (CONFIG + "quant_config=a.json", "quant_config: a.json: cannot open"),
        (CONFIG + "quantized_dtype=int32", "'int32' is not supported; 'uint8', 'int8', 'int16'"),
        (CONFIG + "quantized_dtype=int4", ":20: [one-quantize]: activations cannot be INT4"),
        (CONFIG + "force_quantparam=True\nscale=1", "force_quantparam needs the option 'zero_point'"),
        (CONFIG + "tensor_name=x", "tensor_name needs force_quantparam=True"),
        (CONFIG + "requantize=True\nfake_quantize=True", "requantize and fake_quantize exclude each other"),
        (CONFIG + "requantize=True", "requantize needs input_model_dtype and quantized_dtype"),
        (CONFIG + "moving_avg_batch=0", "batch of 0 is not above 0"),
        (CONFIG + "min_percentile=1,5", "'1,5' is not a number from 0 to 100"),
        (CONFIG + "input_dat=", "has no option 'input_dat'"),
        (CONFIG + "input_data=missing.npy", "missing.npy: cannot open"),
        (CONFIG + f"input_data={STEM}.tflite", "this is none of them"),
        (CONFIG + "just words", ":23: 'just words' is neither"),
        (CONFIG.replace(".q8.circle", ".q8"), "must end in .tflite or .circle"),
        (CONFIG.replace(f"./{STEM}.opt.q8", "nowhere/a"), "there is no folder 'nowhere'"),
        (CONFIG.replace(f"input_path=./{STEM}.opt", "input_path=b"), ":21: [one-quantize] input_path: b.circle"),
        (CONFIG[: CONFIG.rindex("output_path")], "[one-quantize] needs the option 'output_path'"),
        (CONFIG[: CONFIG.index("[one-quantize]")], "there is no [one-quantize] section"),
        (CONFIG.encode("utf-16"), "save it as UTF-8"),
        (CONFIG[CONFIG.index("[one-import-tflite]") :], "there is no [one-build] or [onecc] section"),
        ("", "there is no [one-build] or [onecc] section"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_config_is_refused_before_any_stage_runs(build, tmp_path, config, message):
    for name in STAGE_FILES:
        (tmp_path / name).write_bytes(b"earlier")
    assert_error(build(config), message)
    assert stage_files(tmp_path) == [b"earlier"] * 3


def test_the_example_names_its_picture(hone_cli, example, tmp_path):
    (tmp_path / "build").mkdir()
    succeeded(hone_cli("build", "-C", example / "shapes.cfg", cwd=tmp_path))
    model = tmp_path / "build/shapes.int8.circle"
    top = succeeded(
        hone_cli(
            "run", model, "--input", example / "triangle.png", "--mean=0", "--std=1", "--labels", example / "labels.txt"
        )
    )
    score, _, label = top.split()[:3]
    assert label == "triangle" and float(score) > 0.9
