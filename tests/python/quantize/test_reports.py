"""The quantiser's report, and the pages of --report in a real browser."""

import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import numpy as np
import pytest

from commands import assert_error, succeeded, write
from nets import Net, Scale
from oracles import litert, run_real

SAMPLES = np.random.default_rng(0).uniform(-1, 1, (40, 16)).astype(np.float32)
NAMES = [
    '</script><script>console.error("ran")</script>',
    "<img src=x onerror='console.error(1)'>&amp;",
    b"bad\xff<!--",
]
# Clicks the second node, and leaves what the page then shows in its title.
PROBE = """<script>
document.querySelectorAll(".node")[1].dispatchEvent(new Event("click"));
const texts = (selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent);
const wanted = [".node .name", ".edge", ".bar", "#histograms .histogram", ".series", "#details h3", "img"];
document.title = encodeURIComponent(JSON.stringify(Object.fromEntries(wanted.map((key) => [key, texts(key)]))));
</script>"""


def chain(names=("first", "second", "third")):
    """The second layer has one huge weight, which a scale for the whole layer pays for with all the others."""
    weights = np.random.default_rng(1).normal(size=(3, 16, 16)) / 4
    weights[0, 0] = 0
    weights[1, 0, 0] = 100
    net = Net()
    x = net.input([1, 16], name="x")
    for matrix, name in zip(weights, names, strict=True):
        x = net.op("FULLY_CONNECTED", [x, net.constant(matrix), -1], name=name, fusedActivationFunction=0)
    return net.finish(x)


def test_the_worst_layer_is_the_one_that_adds_the_error(hone_cli, tmp_path):
    write(tmp_path / "m.tflite", chain())
    np.save(tmp_path / "x.npy", SAMPLES)
    command = ["quantize", "m.tflite", "q.tflite", "--data", "x.npy", "--no-optimize"]
    config = "[onecc]\none-quantize=1\n[one-quantize]\ninput_path=m.tflite\noutput_path=q.tflite\ninput_data=x.npy"
    write(tmp_path / "q.cfg", config.encode())
    printed = succeeded(hone_cli("build", "-C", "q.cfg", cwd=tmp_path))
    rows = {
        name: (float(own), float(total)) for own, total, name in re.findall(r"(\S+) +(\S+)  (\w+) \(FULLY", printed)
    }
    assert next(iter(rows)) == "second"
    assert rows["third"][1] < 10 < 25 < rows["third"][0]

    report = json.loads(succeeded(hone_cli(*command, "--json", cwd=tmp_path)))
    before, after = (
        np.array([run_real(litert((tmp_path / name).read_bytes()), [sample[None]])[0][0] for sample in SAMPLES])
        for name in ("m.tflite", "q.tflite")
    )
    (output,) = report["outputs"]
    assert output["top1_agreement"] == (before.argmax(1) == after.argmax(1)).mean()
    assert output["sqnr_db"] == pytest.approx(10 * np.log10((before**2).sum() / ((after - before) ** 2).sum()), abs=0.1)
    assert (report["samples"], report["bytes"]) == (40, (tmp_path / "q.tflite").stat().st_size)


def test_compare_does_not_blame_rescaled_channels(hone_cli, tmp_path):
    for name, factors in (("a", np.ones(16)), ("b", np.linspace(0.5, 2, 16))):
        net = Net()
        inner = net.binary("MUL", net.input([1, 16], name="x"), net.constant(factors))
        form = (np.int8, Scale(1 / 63)) if name == "b" else None
        inner = net.op("QUANTIZE" if form else "RELU_N1_TO_1", [inner], form, name="inner")
        inner = net.op("DEQUANTIZE", [inner], (np.float32, None), name="real") if form else inner
        write(tmp_path / f"{name}.tflite", net.finish(net.op("DIV", [inner, net.constant(factors)], name="y")))
    np.save(tmp_path / "x.npy", SAMPLES)
    flags = ["--data", "x.npy", "--layers", "--json", "--tolerance", "0.05"]
    layers = json.loads(succeeded(hone_cli("compare", "a.tflite", "b.tflite", *flags, cwd=tmp_path)))["layers"]
    found = {layer["name_a"]: (layer["rescaled"], layer["agrees"]) for layer in layers}
    assert (found["inner"], found["y"]) == ((True, True), (False, True))


@pytest.mark.parametrize(
    ("command", "bars", "histograms", "series"),
    [
        (["quantize", "m.tflite", "q.tflite", "--data", "x.npy", "--no-optimize"], 4, 4, 2),
        (["compare", "m.tflite", "m.tflite"], 3, 3, 2),
        (["inspect", "m.tflite"], 3, 3, 1),
    ],
)
def test_a_page_draws_itself_and_names_stay_text(hone_cli, tmp_path, command, bars, histograms, series):
    browser = shutil.which("chromium-headless-shell")
    if not browser:
        pytest.skip("chromium-headless-shell is not installed")
    write(tmp_path / "m.tflite", chain(NAMES))
    np.save(tmp_path / "x.npy", SAMPLES)
    succeeded(hone_cli(*command, "--report", "page.html", cwd=tmp_path))
    page = write(tmp_path / "page.html", (tmp_path / "page.html").read_bytes() + PROBE.encode())
    # Chromium's sandbox does not start as root, which is how CI runs.
    flags = ["--no-sandbox", "--enable-logging=stderr", "--dump-dom", f"--user-data-dir={tmp_path / 'profile'}"]
    loaded = subprocess.run([browser, *flags, page.as_uri()], capture_output=True, text=True, timeout=120, check=True)
    assert "CONSOLE" not in loaded.stderr
    shown = json.loads(unquote(re.search("<title>(.*?)</title>", loaded.stdout)[1]))
    counts = [len(shown[key]) for key in (".node .name", ".edge", ".bar", "#histograms .histogram", ".series", "img")]
    assert counts == [4, 3, bars, histograms, series, 0]
    assert shown["#details h3"] == [NAMES[0]]
    assert shown[".node .name"][3] == "bad\ufffd<!--"


def test_a_report_cannot_overwrite_a_model(hone_cli, example):
    assert_error(hone_cli("inspect", "shapes.tflite", "--report", "shapes.tflite", cwd=example), "must end in .html")
