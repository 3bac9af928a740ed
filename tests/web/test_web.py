"""The npm package in Node and in Chromium, against this machine's Hone. scripts/test-platforms builds and runs it."""

import gzip
import json
import queue
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

import hone
from commands import output_of, run_command, write
from nets import random_array
from oracles import MODEL_TOLERANCE, assert_agree, run_at_sizes
from random_graphs import draw_network

ROOT = Path(__file__).resolve().parents[2]
PACKAGE, EXAMPLE = ROOT / "build/wasm/package", ROOT / "examples/shapes"
PUBLISHED = sorted(ROOT.parent.glob("shared/models/tflite/*.tflite")) or [pytest.param(None, marks=pytest.mark.skip)]
PROGRAM = """
import { readFileSync } from "node:fs";
import { load } from "hone-nn";
const model = await load(readFileSync(process.argv[2]));
const [{ name, shape }] = model.inputs;
const failure = async (call) => { try { await call(); } catch (error) { return error.message; } };
const picture = new Float32Array(shape.reduce((product, size) => product * size));
console.log(JSON.stringify([
  model.run({ [name]: picture }).scores.shape,
  await failure(() => model.run({ other: picture })),
  await failure(() => model.run([picture.subarray(1)])),
  await failure(() => model.run([new Int8Array(picture)])),
  await failure(() => model.run([{ data: picture, shape: [picture.length] }])),
  await failure(() => load(new Uint8Array(64))),
  model.run([picture]).scores.shape,
  await failure(() => (model.dispose(), model.run([picture]))),
]));
"""
DROP = """<iframe src="classify.html" onload="drop(this.contentWindow)"></iframe><script>
async function drop(page) {
  const dataTransfer = new page.DataTransfer();
  for (const name of ["triangle.png", "labels.txt", "shapes.tflite"]) {
    const blob = await (await fetch(name)).blob();
    dataTransfer.items.add(new page.File([blob], name, { type: blob.type }));
  }
  const report = () => fetch("report", { method: "POST", body: page.document.body.innerText });
  new MutationObserver(report).observe(page.document.getElementById("message"), { childList: true });
  page.dispatchEvent(new page.DragEvent("drop", { dataTransfer }));
}</script>"""


def assert_like_host(path, folder, tolerance, batch=1):
    host, rng = hone.Interpreter(path), np.random.default_rng(0)
    inputs = []
    for position, port in enumerate(host.get_input_details()):
        shape = np.where(port["shape_signature"] < 0, port["shape"] * batch, port["shape"])
        values = rng.uniform(-1, 1, shape) if port["dtype"] == np.float32 else random_array(rng, shape, port["dtype"])
        inputs.append(values.astype(port["dtype"]))
        inputs[-1].tofile(folder / f"input{position}")
    expected = run_at_sizes(host, inputs)
    shapes = json.dumps([x.shape for x in inputs])
    output_of("node", Path(__file__).with_name("run_model.mjs"), PACKAGE, path, folder, shapes)
    actual = [np.fromfile(folder / f"output{at}", y.dtype).reshape(y.shape) for at, y in enumerate(expected)]
    assert_agree(actual, expected, tolerance)


@pytest.mark.parametrize("path", PUBLISHED, ids=lambda path: path and path.stem)
def test_published_models_give_the_same_integers_and_close_floats(path, tmp_path):
    is_coarse = path.stem.endswith(("dynamic", "int4"))
    assert_like_host(
        path, tmp_path, 3e-2 if is_coarse else 4 * MODEL_TOLERANCE, batch=2 if "resnet8" in path.stem else 1
    )


@pytest.mark.parametrize("dtype", [None, "int8", "uint8", "int16"])
@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(seed, dtype, tmp_path):
    path = write(tmp_path / "m.tflite", draw_network(seed))
    if dtype:
        with pytest.warns(UserWarning):
            hone.quantize(path, path, "random", type=dtype, check=False)
    assert_like_host(path, tmp_path, MODEL_TOLERANCE)


def test_the_packed_package_installs_and_says_what_is_wrong(tmp_path):
    write(tmp_path / "package.json", b"{}")
    archive = tmp_path / output_of("npm", "pack", PACKAGE, "--silent", "--pack-destination", tmp_path).strip()
    assert archive.stat().st_size < 2_000_000
    assert b"index.d.ts" in gzip.decompress(archive.read_bytes())
    assert run_command("npm", "install", "--offline", "--no-audit", archive, cwd=tmp_path).returncode == 0
    program = write(tmp_path / "program.mjs", PROGRAM.encode())
    first, *failures, again, disposed = json.loads(output_of("node", program, EXAMPLE / "shapes.tflite"))
    assert first == again == [1, 6]
    causes = ["takes the inputs", "do not fill", "takes a Float32Array", "rank", "TFLite", "disposed"]
    for message, cause in zip([*failures, disposed], causes, strict=True):
        assert cause in message


def test_the_page_classifies_a_dropped_picture(tmp_path):
    reports = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            reports.put(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_error(410)

    for folder in (PACKAGE, EXAMPLE):
        shutil.copytree(folder, tmp_path / "site", dirs_exist_ok=True)
    write(tmp_path / "site/drop.html", DROP.encode())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = ["--no-sandbox", "--remote-debugging-port=0", f"--user-data-dir={tmp_path / 'profile'}"]
        address = f"http://127.0.0.1:{server.server_port}/drop.html"
        with subprocess.Popen(["chromium-headless-shell", *flags, address]) as browser:
            try:
                shown = reports.get(timeout=60)
            finally:
                browser.terminate()
                server.shutdown()
    assert shown.split(" ms.")[1].strip().startswith("triangle: "), shown
