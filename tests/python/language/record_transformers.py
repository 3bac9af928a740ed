"""Writes transformers_logits.npz: what `transformers` gives for the models of decoders.py.

It needs PyTorch, which the tests do not install: PYTHONPATH=tests/python/support python THIS_FILE
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

from decoders import FAMILIES, IDS, RECORDED, write_folder

logits = {}
with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
    for name, config in FAMILIES.items():
        model = transformers.AutoModelForCausalLM.from_pretrained(write_folder(Path(scratch, name), config))
        logits[name] = model(torch.tensor([IDS])).logits[0, RECORDED, :64].numpy()
np.savez_compressed(Path(__file__).with_name("transformers_logits.npz"), **logits)
