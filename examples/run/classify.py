"""Prints the best class for a raw input file:  classify.py MODEL INPUT"""

import sys

import numpy as np

from hone import Interpreter

interpreter = Interpreter(model_path=sys.argv[1], num_threads=2)
interpreter.allocate_tensors()
(picture,) = interpreter.get_input_details()
(scores,) = interpreter.get_output_details()

interpreter.set_tensor(picture["index"], np.fromfile(sys.argv[2], picture["dtype"]).reshape(picture["shape"]))
interpreter.invoke()
print(f"{scores['name']}: {interpreter.get_tensor(scores['index']).argmax()}")
