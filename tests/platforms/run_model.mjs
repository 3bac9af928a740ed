// run_model.mjs PACKAGE MODEL FOLDER SHAPES: runs a model on FOLDER/inputN, and writes FOLDER/outputN as raw bytes.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [folderOfPackage, path, folder, shapes] = process.argv.slice(2);
const { load } = await import(pathToFileURL(`${folderOfPackage}/index.js`));
const ARRAYS = { float32: Float32Array, int8: Int8Array, uint8: Uint8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array, bool: Uint8Array };
const model = await load(readFileSync(path));
const results = model.run(model.inputs.map(({ type }, at) => ({
  data: new ARRAYS[type](new Uint8Array(readFileSync(`${folder}/input${at}`)).buffer),
  shape: JSON.parse(shapes)[at],
})));
model.outputs.forEach(({ name }, at) => writeFileSync(`${folder}/output${at}`, results[name].data));
