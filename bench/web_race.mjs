// Races the npm package against onnxruntime-web in Node, on one thread: web_race.mjs PACKAGE MODEL.onnx...
// Each MODEL.tflite is what `hone convert` made of it, with fixed shapes. Run it where onnxruntime-web is installed.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";

const ROUNDS = 15;
const [folder, ...paths] = process.argv.slice(2);
const { load } = await import(pathToFileURL(`${folder}/index.js`));
const ort = createRequire(`${process.cwd()}/`)("onnxruntime-web");
ort.env.wasm.numThreads = 1;

const median = (times) => times.sort((a, b) => a - b)[times.length >> 1];

function draw({ name, type, shape }) {
  const length = shape.reduce((product, size) => product * size, 1);
  if (type === "float32") return Float32Array.from({ length }, (_, at) => Math.sin(at * 12.9898));
  return BigInt64Array.from({ length }, (_, at) => BigInt(name.includes("mask") ? 1 : name.includes("type") ? 0 : 1000 + 37 * at));
}

console.log("| model | distance | Hone, ms | onnxruntime-web | ratio |\n|---|---:|---:|---:|---:|");
for (const path of paths) {
  const model = await load(readFileSync(path.replace(/onnx$/, "tflite")));
  const session = await ort.InferenceSession.create(readFileSync(path));
  const inputs = model.inputs.map(draw);
  const feed = Object.fromEntries(model.inputs.map(({ name, type, shape }, at) => [name, new ort.Tensor(type, inputs[at], shape)]));
  const engines = [() => model.run(inputs), () => session.run(feed)];
  const times = [[], []], answers = [];
  // The first rounds let the engine's optimising compiler catch up.
  for (let round = -5; round < ROUNDS; ++round) {
    for (const [at, run] of engines.entries()) {
      const start = performance.now();
      answers[at] = (await run())[model.outputs[0].name].data;
      if (round >= 0) times[at].push(performance.now() - start);
    }
  }
  const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const distance = largest(answers[0].map((value, at) => value - answers[1][at])) / largest(answers[1]);
  const [ours, theirs] = times.map(median);
  console.log(`| ${basename(path, ".onnx")} | ${distance.toExponential(0)} | ${ours.toFixed(1)} | ${theirs.toFixed(1)} | ${(theirs / ours).toFixed(2)} |`);
  model.dispose();
  await session.release();
}
