"""A trained model from its hub, as the README uses it."""

import json

import pytest
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

import hone
from commands import succeeded
from token_files import random_text


@pytest.fixture(scope="module")
def smollm():
    return snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors"])


def test_its_tokens_are_those_of_tokenizers(smollm):
    model, expected = hone.LanguageModel(smollm), Tokenizer.from_file(f"{smollm}/tokenizer.json")
    expected.encode_special_tokens = True
    for seed in range(500):
        text = random_text(seed, ["<|im_start|>", " capital", "def f(x):"])
        assert model.encode(text) == expected.encode(text).ids, repr(text)


def test_it_remembers_a_conversation_in_eight_bits(smollm, hone_cli, tmp_path):
    report = json.loads(succeeded(hone_cli("quantize", smollm, tmp_path / "small.tflite", "--json")))
    assert report["text"]["divergence"] < 0.02
    turns = "What is the capital of France?\nWhich river runs through that city?\n"
    answers = succeeded(hone_cli("generate", tmp_path / "small.tflite", "--chat", "--max-tokens", 40, input=turns))
    assert answers.startswith("The capital of France is Paris")
    assert "Seine" in answers
