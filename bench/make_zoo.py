#!/usr/bin/env python3
"""Write full-size benchmark networks, too large to keep in git, as .tflite files.

    make_zoo.py OUT_DIR [NAME ...]        scripts/make-zoo installs what this needs, and runs it

The architectures are the standard ones. The weights are seeded and untrained, so the files
measure speed and agreement between engines, never accuracy. Each convolutional file gets an .onnx
twin for ONNX Runtime. Two networks are also written as a frozen graph (NAME.pb) and a SavedModel
(NAME_saved_model), with a seeded input and TensorFlow's answer in NAME.npz. Existing files are kept.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def classifier(family: str, side: int, **options: object) -> Callable[[], keras.Model]:
    return lambda: getattr(keras.applications, family)(
        input_shape=(side, side, 3), weights=None, classifier_activation=None, **options
    )


def encoder(tokens: int = 128, width: int = 384, heads: int = 12, depth: int = 6) -> keras.Model:
    """A BERT-style encoder of MiniLM-L6's size, fed with embeddings."""
    layers = keras.layers
    x = source = keras.Input((tokens, width), batch_size=1)

    def project(t: keras.KerasTensor) -> keras.KerasTensor:
        split = layers.Reshape((tokens, heads, width // heads))(layers.Dense(width)(t))
        return layers.Permute((2, 1, 3))(split)

    for _ in range(depth):
        scores = keras.ops.matmul(project(x), layers.Permute((1, 3, 2))(project(x)))
        mixed = keras.ops.matmul(layers.Softmax()(scores * (width // heads) ** -0.5), project(x))
        merged = layers.Reshape((tokens, width))(layers.Permute((2, 1, 3))(mixed))
        x = layers.LayerNormalization()(x + layers.Dense(width)(merged))
        hidden = layers.Dense(4 * width, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(width)(hidden))
    return keras.Model(source, x)


CONVNET = ("f32", "int8")
ZOO: dict[str, tuple[Callable[[], keras.Model], tuple[str, ...]]] = {
    "mobilenet_v1_128": (classifier("MobileNet", 128), CONVNET),
    "mobilenet_v2_224": (classifier("MobileNetV2", 224), (*CONVNET, "f16")),
    "mobilenet_v3_224": (classifier("MobileNetV3Large", 224, include_preprocessing=False), CONVNET),
    "efficientnet_b0_224": (classifier("EfficientNetB0", 224), CONVNET),
    "inception_v3_299": (classifier("InceptionV3", 299), CONVNET),
    "resnet50_224": (classifier("ResNet50", 224), CONVNET),
    "encoder_l6_128": (encoder, ("f32", "dynamic")),
}
IN_TENSORFLOW_FORMATS = ("mobilenet_v1_128", "inception_v3_299")


def settle_batch_norms(model: keras.Model, batch: np.ndarray) -> None:
    """Adopt one batch's statistics; with the initial ones, deep activations fade to zero."""
    norms = [x for x in model.layers if isinstance(x, keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(batch, training=True)


def convert(model: keras.Model, precision: str, batch: np.ndarray) -> bytes:
    spec = tf.TensorSpec((1, *batch.shape[1:]), tf.float32, name="input")
    traced = tf.function(lambda x: model(x, training=False)).get_concrete_function(spec)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([convert_variables_to_constants_v2(traced)])
    if precision != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if precision == "int8":
        converter.representative_dataset = lambda: ([sample[None]] for sample in batch)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def seeded(build: Callable[[], keras.Model]) -> tuple[keras.Model, np.ndarray]:
    """The network, and the batch that it is settled on."""
    keras.utils.set_random_seed(0)
    model = build()
    batch = np.random.default_rng(0).uniform(-1, 1, (8, *model.input_shape[1:])).astype("f4")
    settle_batch_norms(model, batch)
    return model, batch


def write_tensorflow(build: Callable[[], keras.Model], stem: Path) -> None:
    model, batch = seeded(build)
    spec = tf.TensorSpec((None, *batch.shape[1:]), tf.float32, name="input")
    frozen = convert_variables_to_constants_v2(
        tf.function(lambda x: model(x, training=False)).get_concrete_function(spec)
    )
    stem.with_suffix(".pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    model.export(f"{stem}_saved_model", input_signature=[spec], verbose=False)
    np.savez(stem.with_suffix(".npz"), input=batch[:1], output=frozen(tf.constant(batch[:1]))[0].numpy())
    print(stem.with_suffix(".pb"))


def write_tflite(build: Callable[[], keras.Model], paths: dict[str, Path]) -> None:
    model, batch = seeded(build)
    for precision, path in paths.items():
        path.write_bytes(convert(model, precision, batch))
        print(path)


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or ZOO:
        build, precisions = ZOO[name]
        paths = {p: folder / f"{name}_{p}.tflite" for p in precisions}
        if not all(path.exists() for path in paths.values()):
            write_tflite(build, paths)
        if name in IN_TENSORFLOW_FORMATS and not (folder / f"{name}.npz").exists():
            write_tensorflow(build, folder / name)
        for path in paths.values():
            twin = path.with_suffix(".onnx")
            if build is not encoder and not twin.exists():
                tf2onnx.convert.from_tflite(str(path), opset=17, output_path=str(twin))
                print(twin)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
