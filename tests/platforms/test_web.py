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

from like_host import EXAMPLE, ROOT, assert_like_host, each_published_model, each_random_graph, write_random_graph

from commands import output_of, run_command, write

PACKAGE = ROOT / "build/wasm/package"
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


def run_in_node(path, folder, shapes):
    output_of("node", Path(__file__).with_name("run_model.mjs"), PACKAGE, path, folder, json.dumps(shapes))


@each_published_model
def test_published_models_give_the_same_integers_and_close_floats(path, tmp_path):
    assert_like_host(run_in_node, path, tmp_path)


@each_random_graph
def test_random_graphs(seed, dtype, tmp_path):
    assert_like_host(run_in_node, write_random_graph(tmp_path, seed, dtype), tmp_path)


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
