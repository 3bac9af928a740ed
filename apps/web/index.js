// Hone's C interface, as objects. index.d.ts describes them.
import createRuntime from "./runtime.mjs";

// By their numbers in a file.
const TYPES = {
  0: ["float32", Float32Array], 1: ["float16", Uint16Array], 2: ["int32", Int32Array], 3: ["uint8", Uint8Array],
  4: ["int64", BigInt64Array], 6: ["bool", Uint8Array], 7: ["int16", Int16Array], 9: ["int8", Int8Array],
  10: ["float64", Float64Array], 12: ["uint64", BigUint64Array], 15: ["uint32", Uint32Array], 16: ["uint16", Uint16Array],
};
// HoneShape and HoneTensor, in words of 32 bits.
const MAX_RANK = 8;
const SHAPE_WORDS = 1 + MAX_RANK;
const TENSOR = { name: 0, type: 1, rank: 2, sizes: 3, scaleCount: 11, scales: 12, zeroPoints: 13, data: 16, bytes: 17, words: 18 };

let starting;
let runtime;

// Views of the memory do not outlive its growth, so each is made where it is used.
const words = (address, count) => new Int32Array(runtime.HEAPU8.buffer, address, count);
const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

function check(status) {
  if (status !== 0) throw new Error(runtime.UTF8ToString(runtime._hone_last_error()));
}

function withMemory(bytes, use) {
  const address = runtime._malloc(Math.max(bytes, 1));
  if (address === 0) throw new Error(`out of memory: cannot allocate ${bytes} bytes`);
  try {
    return use(address);
  } finally {
    runtime._free(address);
  }
}

/** Calls a function whose last argument receives a handle. */
const make = (call) => withMemory(4, (handle) => (check(call(handle)), words(handle, 1)[0]));

class Model {
  #engine;

  constructor(engine) {
    this.#engine = engine;
  }

  get inputs() {
    return this.#tensors("input").map(({ port }) => port);
  }

  get outputs() {
    return this.#tensors("output").map(({ port }) => port);
  }

  run(given) {
    let inputs = this.#tensors("input");
    const names = inputs.map(({ port }) => port.name);
    const values = Array.isArray(given) ? given : names.map((name) => given[name]);
    if (Object.keys(given).length !== names.length || values.includes(undefined))
      throw new TypeError(`the model takes the inputs ${names.join(", ")}`);
    const shapes = values.map((value, at) => value.shape ?? inputs[at].port.shape);
    values.forEach((value, at) => {
      const data = value.data ?? value;
      const { port, Values } = inputs[at];
      if (!(data instanceof Values) && !(Values === Uint8Array && data instanceof Uint8ClampedArray))
        throw new TypeError(`input '${port.name}' takes a ${Values.name}`);
      if (shapes[at].length > MAX_RANK || !shapes[at].every((size) => size === (size | 0) && size >= 0) ||
          shapes[at].reduce((product, size) => product * size, 1) !== data.length)
        throw new RangeError(`input '${port.name}' has ${data.length} values, which do not fill [${shapes[at]}]`);
    });
    if (shapes.some((shape, at) => String(shape) !== String(inputs[at].port.shape))) {
      this.#resize(shapes);
      inputs = this.#tensors("input");
    }
    values.forEach((value, at) => runtime.HEAPU8.set(bytesOf(value.data ?? value), inputs[at].address));
    check(runtime._hone_engine_run(this.#engine));
    return Object.fromEntries(this.#tensors("output").map(({ port, Values, address, bytes }) =>
      [port.name, { data: new Values(runtime.HEAPU8.slice(address, address + bytes).buffer), shape: port.shape }]));
  }

  reset() {
    check(runtime._hone_engine_reset(this.#handle()));
  }

  dispose() {
    runtime._hone_engine_free(this.#engine);
    this.#engine = 0;
  }

  #handle() {
    if (this.#engine === 0) throw new Error("the model has been disposed of");
    return this.#engine;
  }

  #resize(shapes) {
    withMemory(4 * SHAPE_WORDS * shapes.length, (address) => {
      shapes.forEach((shape, at) => words(address + 4 * SHAPE_WORDS * at, SHAPE_WORDS).set([shape.length, ...shape]));
      check(runtime._hone_engine_resize(this.#engine, address, shapes.length));
    });
  }

  #tensors(side) {
    const count = runtime[`_hone_engine_${side}_count`](this.#handle());
    return withMemory(4 * TENSOR.words, (address) => Array.from({ length: count }, (_, position) => {
      check(runtime[`_hone_engine_${side}`](this.#engine, position, address));
      const tensor = words(address, TENSOR.words);
      const name = runtime.UTF8ToString(tensor[TENSOR.name]);
      if (!(tensor[TENSOR.type] in TYPES)) throw new Error(`${side} '${name}' has a type that no typed array holds`);
      const [type, Values] = TYPES[tensor[TENSOR.type]];
      const shape = Array.from(tensor.subarray(TENSOR.sizes, TENSOR.sizes + tensor[TENSOR.rank]));
      const quantization = tensor[TENSOR.scaleCount] !== 1 ? null : {
        scale: new Float32Array(tensor.buffer, tensor[TENSOR.scales], 1)[0],
        zeroPoint: words(tensor[TENSOR.zeroPoints], 1)[0],
      };
      return { port: { name, type, shape, quantization }, Values, address: tensor[TENSOR.data], bytes: tensor[TENSOR.bytes] };
    }));
  }
}

async function read(source) {
  if (ArrayBuffer.isView(source)) return bytesOf(source);
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  const response = await fetch(source);
  if (!response.ok) throw new Error(`${source}: the server answers ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

export async function load(source, { signature = "" } = {}) {
  const file = await read(source);
  runtime = await (starting ??= createRuntime());
  const model = withMemory(file.length, (address) => {
    runtime.HEAPU8.set(file, address);
    return make((handle) => runtime._hone_model_load_memory(address, file.length, handle));
  });
  const key = runtime.stringToNewUTF8(signature);
  let options = 0;
  try {
    options = make(runtime._hone_options_new);
    check(runtime._hone_options_set_signature(options, key));
    return new Model(make((handle) => runtime._hone_engine_new(model, options, handle)));
  } finally {
    runtime._free(key);
    runtime._hone_options_free(options);
    runtime._hone_model_free(model);
  }
}
