"""MODEL SAMPLES.npz OUT: ai-edge-quantizer's static int8 recipe. It needs another LiteRT, so it runs apart."""

import sys

import numpy as np
from ai_edge_quantizer import quantizer, recipe

model, samples, output = sys.argv[1:]
arrays = dict(np.load(samples))
rival = quantizer.Quantizer(model, recipe.static_wi8_ai8())
feed = [
    dict(zip(arrays, (value[None] for value in values), strict=True)) for values in zip(*arrays.values(), strict=True)
]
rival.quantize(rival.calibrate({"serving_default": feed}, num_threads=2)).export_model(output, overwrite=True)
