export type Values =
  | Float32Array | Float64Array | Int8Array | Uint8Array | Int16Array | Uint16Array
  | Int32Array | Uint32Array | BigInt64Array | BigUint64Array;

/** A `bool` is held in a Uint8Array, and the bits of a `float16` in a Uint16Array. */
export type ElementType =
  | "float32" | "float16" | "float64" | "int8" | "uint8" | "int16" | "uint16"
  | "int32" | "uint32" | "int64" | "uint64" | "bool";

export interface Port {
  name: string;
  type: ElementType;
  shape: number[];
  /** real = scale * (stored - zeroPoint); null unless the tensor has one scale. */
  quantization: { scale: number; zeroPoint: number } | null;
}

export interface Tensor {
  data: Values;
  shape: number[];
}

export interface Model {
  /** With their present shapes. */
  readonly inputs: Port[];
  readonly outputs: Port[];
  /** Takes the inputs by name or in order. Bare values keep the input's shape, and a Tensor may bring another. */
  run(inputs: Record<string, Values | Tensor> | (Values | Tensor)[]): Record<string, Tensor>;
  /** Forgets the state that runs have left. */
  reset(): void;
  /** Frees its memory, which no garbage collector does. */
  dispose(): void;
}

/** Loads a .tflite or .circle model, from its bytes or from where `fetch` finds it. */
export function load(source: ArrayBuffer | ArrayBufferView | URL | string, options?: { signature?: string }): Promise<Model>;
