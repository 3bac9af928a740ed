"""Writes tensorflow.npz: small graphs as TensorFlow traces them, with their inputs and its answers.

Run it in an environment with requirements/zoo.txt. The tests read only the file.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf

RNG = np.random.default_rng(0)
raw, image, signal = tf.raw_ops, tf.image, tf.signal


def floats(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def parts(z):
    return tf.math.real(z), tf.math.imag(z)


def warp(mode, interpolation):
    matrix = np.float32([[0.9, 0.3, -2.2, -0.2, 1.3, 0.4, 0.01, 0.02]])
    return lambda x: raw.ImageProjectiveTransformV3(
        images=x, transforms=matrix, output_shape=[6, 8], fill_value=0.3, interpolation=interpolation, fill_mode=mode
    )


def resize(method, size, antialias):
    return lambda x: image.resize(x, size, method, antialias=antialias)


def round_trip(x):
    window = signal.inverse_stft_window_fn(10)
    return signal.inverse_stft(signal.stft(x, 30, 10, 30) * 0.5, 30, 10, 30, window)


PICTURE, MATRIX, SOUND, CUBE = abs(floats(2, 7, 5, 3)), floats(4, 6), floats(2, 120), floats(3, 4, 5)
WORDS = RNG.integers(-(2**31), 2**31, (2, 6)).astype(np.int32)
CORNERS = np.float32([[0.1, 0.2, 0.8, 0.9], [0.7, -0.2, 0.3, 1.1]])
BOXES = np.sort(abs(floats(2, 9, 3, 2, 2)), 3).reshape(2, 9, 3, 4)
SEGMENTS, TUPLES, SEED = np.int32([0, 0, 2, 3]), np.int32([[1], [3], [1]]), np.int32([7, -3])
METHODS = ["bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic", "bilinear", "nearest"]

# A function and its inputs. The sizes of pictures and sounds stay open in the graph if a name ends with "open".
CASES = {
    **{f"resize_{method}_open": (resize(method, [9, 4], False), PICTURE) for method in METHODS},
    **{f"antialiased_{method}": (resize(method, [3, 8], True), PICTURE) for method in METHODS},
    "old_bicubic": (lambda x: raw.ResizeBicubic(images=x, size=[10, 3], align_corners=True), PICTURE),
    **{f"warp_{mode}": (warp(mode, "BILINEAR"), PICTURE) for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")},
    "warp_to_cells": (warp("CONSTANT", "NEAREST"), PICTURE),
    "crop_and_resize": (lambda x, b: image.crop_and_resize(x, b, [1, 0], [3, 4], "bilinear", 0.5), PICTURE, CORNERS),
    "crop_nearest": (lambda x, b: image.crop_and_resize(x, b, [1, 0], [1, 4], "nearest"), PICTURE, CORNERS),
    "hsv": (lambda x: (image.rgb_to_hsv(x), image.hsv_to_rgb(x)), PICTURE),
    "colours": (lambda x: image.adjust_contrast(image.adjust_saturation(image.adjust_hue(x, 0.2), 1.5), 0.7), PICTURE),
    "standardization": (image.per_image_standardization, PICTURE),
    "combined_nms": (
        lambda b, s: tuple(image.combined_non_max_suppression(b, s, 3, 20, 0.3, 0.2)),
        BOXES,
        abs(floats(2, 9, 3)),
    ),
    "stft_open": (lambda x: tf.abs(signal.stft(x, 50, 20, 50)), SOUND),
    "stft_of_a_power_of_two": (lambda x: parts(signal.stft(x, 25, 10, pad_end=True)), SOUND),
    "inverse_stft": (round_trip, SOUND),
    "fft": (lambda x, y: parts(signal.ifft(signal.fft2d(tf.complex(x, y)))), CUBE, floats(3, 4, 5)),
    "rfft3d": (lambda x: (*parts(signal.rfft3d(x)), signal.irfft2d(signal.rfft2d(x, [4, 6]))), CUBE),
    "complex": (lambda x, y: tf.math.angle(tf.exp(tf.complex(x, y)) / tf.math.conj(tf.complex(y, x))), *floats(2, 5)),
    "dct": (lambda x: (signal.dct(x, norm="ortho"), signal.idct(x)), MATRIX),
    "log_mel": (
        lambda x: signal.mfccs_from_log_mel_spectrograms(
            tf.math.log(tf.abs(signal.stft(x, 60, 30, 64)) @ signal.linear_to_mel_weight_matrix(8, 33) + 1e-3)
        ),
        SOUND,
    ),
    "mfcc": (
        lambda x: raw.Mfcc(spectrogram=raw.AudioSpectrogram(input=x, window_size=200, stride=90), sample_rate=16000),
        floats(400, 1),
    ),
    "bitwise": (
        lambda x, y: (x & y, x | y, x ^ y, ~x, tf.bitwise.left_shift(x, y & 31), tf.bitwise.right_shift(x, y & 31)),
        *WORDS,
    ),
    "bytes": (lambda x, y: (x & y, x | 5, ~x), *WORDS.astype(np.uint8)),
    "unique": (lambda x: tuple(tf.unique_with_counts(x)), np.int32([4, 1, 4, 9, 1, 4])),
    "bucketize": (lambda x: raw.Bucketize(input=x, boundaries=[-0.5, 0, 0.3]), MATRIX),
    "search": (lambda x, y: (tf.searchsorted(x, y), tf.searchsorted(x, y, "right")), *[np.sort(MATRIX.round(1))] * 2),
    "bincount": (lambda x: tf.math.bincount(x, minlength=6, maxlength=6), SEGMENTS),
    "sort": (lambda x: (tf.sort(x), tf.argsort(x, 0, "DESCENDING")), MATRIX),
    "segments": (
        lambda x, s: tuple(f(x, s) for f in (tf.math.segment_max, tf.math.segment_mean, tf.math.segment_min)),
        MATRIX,
        SEGMENTS,
    ),
    "sparse_segments": (lambda x: tf.sparse.segment_sqrt_n(x, [3, 1, 1, 0], SEGMENTS), MATRIX),
    "partition": (lambda x, s: tuple(tf.dynamic_partition(x, s % 2, 2)), MATRIX, SEGMENTS),
    "stitch": (lambda x: tf.dynamic_stitch([[2, 0], [3, 1]], [x[:2], x[2:]]), MATRIX),
    "scatter": (
        lambda x, u: tuple(f(x, TUPLES, u) for f in (tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_add)),
        MATRIX,
        floats(3, 6),
    ),
    "sparse_to_dense": (lambda v: tf.sparse.to_dense(tf.SparseTensor([[0, 1], [2, 0]], v, [3, 2]), 7), floats(2)),
    "permutation": (tf.math.invert_permutation, np.int32([2, 0, 3, 1])),
    "products": (lambda x: (tf.math.cumprod(x, 1), tf.math.cumprod(x, 0, True, True)), MATRIX),
    "matrices": (
        lambda x: (tf.linalg.det(x), tf.linalg.diag_part(x), tf.linalg.set_diag(x, x[:, 0]), tf.linalg.trace(x)),
        floats(2, 4, 4),
    ),
    "vectors": (lambda x, y: (tf.linalg.cross(x, y), tf.math.reduce_euclidean_norm(x, 1)), *floats(2, 2, 3)),
    "linspace": (lambda x: tf.linspace(x[0], x[1], 5), floats(2)),
    "quantize_and_dequantize": (
        lambda x: (
            tf.quantization.quantize_and_dequantize_v2(x, -0.5, 0.8, num_bits=4, range_given=True),
            tf.quantization.quantize_and_dequantize_v2(x, 0, 0, narrow_range=True),
        ),
        MATRIX,
    ),
    "stateless_random": (
        lambda s: (
            tf.random.stateless_uniform([3, 3], s),
            tf.random.stateless_normal([7], s),
            tf.random.stateless_uniform([5], s, -3, 40, tf.int32),
        ),
        SEED,
    ),
    "wide_integers": (lambda x: (x // 1000, x % 86400, x * 3 + 1), np.int64([1_700_000_000_123, -(2**40)])),
    "wide_doubles": (lambda t: tf.cast(tf.sin((t - 1.7e9) * 0.5), tf.float32), 1.7e9 + np.float64([0.25, 1.5])),
}


def record(name, function, inputs):
    def specify(position, x):
        shape = [None if name.endswith("open") and 0 < axis < 3 else size for axis, size in enumerate(x.shape)]
        return tf.TensorSpec(shape, x.dtype, f"x{position}")

    traced = tf.function(function, autograph=False).get_concrete_function(*map(specify, range(len(inputs)), inputs))
    graph = traced.graph.as_graph_def()
    yield f"{name}/graph", np.frombuffer(graph.SerializeToString(deterministic=True), np.uint8)
    yield f"{name}/outputs", np.array([output.op.name for output in traced.outputs])
    yield from ((f"{name}/input{position}", x) for position, x in enumerate(inputs))
    answers = tf.nest.flatten(traced(*map(tf.constant, inputs)))
    yield from ((f"{name}/answer{position}", y.numpy()) for position, y in enumerate(answers))


if __name__ == "__main__":
    arrays = {
        key: value for name, (function, *inputs) in CASES.items() for key, value in record(name, function, inputs)
    }
    np.savez_compressed(Path(__file__).with_name("tensorflow.npz"), **arrays)
