"""Hugging Face folders and GGUF files, against the logits of `transformers` and the blocks of `gguf`."""

import json
from pathlib import Path

import numpy as np
import pytest

import hone
from commands import assert_error, succeeded
from decoders import DTYPES, FAMILIES, IDS, RECORDED, random_blocks, shapes_of, weights_of, write_folder, write_gguf
from nets import Net
from oracles import BACKENDS, assert_agree, run_hone

EXPECTED = np.load(Path(__file__).with_name("transformers_logits.npz"))
LLAMA = FAMILIES["llama"]
BLOCK_KINDS = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"]


def assert_like_transformers(path, family):
    model = hone.LanguageModel(path)
    assert_agree([model.feed(IDS, all_logits=True)[RECORDED, :64]], [EXPECTED[family]])
    model.reset()
    assert_agree([np.array([model.feed([token]) for token in IDS])[RECORDED, :64]], [EXPECTED[family]])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_folder_gives_the_logits_of_transformers(family, tmp_path):
    for shards, dtype in enumerate(DTYPES, 1):
        assert_like_transformers(write_folder(tmp_path / str(shards), FAMILIES[family], dtype, shards), family)


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"qwen2_window"}))
def test_a_gguf_file_gives_the_logits_of_transformers(family, tmp_path):
    for kind in ("F32", "F16", "BF16"):
        assert_like_transformers(write_gguf(tmp_path / f"{kind}.gguf", FAMILIES[family], kind), family)


@pytest.mark.parametrize("kind", BLOCK_KINDS)
def test_blocks_hold_the_values_that_gguf_reads(kind, tmp_path):
    config = LLAMA | {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 1}
    stored, values = weights_of(config), weights_of(config)
    rng = np.random.default_rng(0)
    for name, shape in shapes_of(config).items():
        if len(shape) == 2:
            stored[name], values[name] = random_blocks(rng, shape, kind)
    path = write_gguf(tmp_path / "blocks.gguf", config, kind, stored)
    expected = hone.LanguageModel(write_folder(tmp_path / "floats", config, weights=values)).feed(IDS, True)
    model = hone.LanguageModel(path)
    assert_agree([model.feed(IDS[:-1], True), model.feed(IDS[-1:])], [expected[:-1], expected[-1]], 3e-2)
    # No activation is rounded on the way to the embedding.
    interpreter = hone.Interpreter(model_path=str(path), experimental_preserve_all_tensors=True)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.int32([[77]]))
    interpreter.invoke()
    row = next(t["index"] for t in interpreter.get_tensor_details() if list(t["shape"]) == [1, 256])
    assert_agree([interpreter.get_tensor(row)[0]], [values["model.embed_tokens.weight"][77]], 1e-6)


@pytest.mark.parametrize(("kind", "number"), [("Q4_0", -2), ("Q4_1", -3), ("Q8_0", -4)])
def test_circle_s_blocks_run_and_are_written_again(kind, number, convert, hone_cli, tmp_path):
    rng = np.random.default_rng(0)
    blocks, values = random_blocks(rng, (40, 64), kind)
    net = Net()
    weights = net.constant(blocks, np.uint8)
    net.graph.tensors[weights].shape, net.graph.tensors[weights].type = [40, 64], number
    product = net.op("FULLY_CONNECTED", [net.input([3, 64]), weights, -1])
    rows = net.op("GATHER", [weights, net.input([2], np.int32)], (np.float32, None), axis=0)
    content = net.finish(product, rows)
    content = content[:4] + b"CIR0" + content[8:]
    x = rng.normal(size=(3, 64)).astype(np.float32)
    for model in (content, convert(content, suffix=".circle")):
        for backend in BACKENDS:
            assert_agree(run_hone(model, [x, [39, 2]], backend), [x @ values.T, values[[39, 2]]], 2e-2)
    assert_error(hone_cli("convert", tmp_path / "source.tflite", tmp_path / "out.tflite"), kind, "cannot hold")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model_type": "gemma2"}, "the architecture 'gemma2' is not supported"),
        ({"hidden_act": "gelu"}, "'gelu' is not supported"),
        ({"rope_scaling": {"type": "longrope"}}, "scaling 'longrope' is not supported"),
        ({"quantization_config": {"quant_method": "awq"}}, "'awq' are not supported"),
        ({"num_hidden_layers": 3}, "lacks the tensor 'model.layers.2.input_layernorm.weight'"),
        ({"num_hidden_layers": 1}, "'model.layers.1.input_layernorm.weight' is no part"),
        ({"num_hidden_layers": "2"}, "num_hidden_layers: it must be a whole number"),
        ({"num_attention_heads": 0}, "num_attention_heads: it must be from 1"),
        ({"num_key_value_heads": 3}, "4 heads do not divide among 3"),
        ({"num_key_value_heads": 4}, "k_proj.weight' has the shape [32, 64], where [64, 64] is needed"),
    ],
)
def test_a_config_is_refused_by_name(keys, message, hone_cli, tmp_path):
    folder = write_folder(tmp_path / "model", LLAMA | keys, weights=weights_of(LLAMA))
    assert_error(hone_cli("generate", folder, "--prompt", "a"), folder, message)


def test_a_config_may_have_a_byte_order_mark_and_windows_line_ends(tmp_path):
    folder = write_folder(tmp_path / "a modèl", LLAMA)
    (folder / "config.json").write_text(json.dumps(LLAMA, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert_like_transformers(folder, "llama")


def test_a_missing_or_cut_shard_is_named(hone_cli, tmp_path):
    shard = write_folder(tmp_path / "model", LLAMA, shards=2) / "model-1.safetensors"
    shard.write_bytes(shard.read_bytes()[:-5])
    assert_error(hone_cli("generate", shard.parent, "--prompt", "a"), shard, "truncated")
    shard.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    assert_error(hone_cli("generate", shard.parent, "--prompt", "a"), shard, "LFS")
    shard.unlink()
    assert_error(hone_cli("generate", shard.parent, "--prompt", "a"), shard)
    (shard.parent / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../other"}}')
    assert_error(hone_cli("generate", shard.parent, "--prompt", "a"), "must lie beside it")


def test_a_gguf_file_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="the architecture 'phi3' is not supported"):
        hone.LanguageModel(write_gguf(tmp_path / "phi.gguf", LLAMA, architecture="phi3"))
    with pytest.raises(ValueError, match=r"token_embd\.weight.*MXFP4 is not supported"):
        hone.LanguageModel(write_gguf(tmp_path / "mx.gguf", LLAMA, "MXFP4"))
    with pytest.raises(ValueError, match="the tokenizer 'bert' is not supported"):
        hone.LanguageModel(
            write_gguf(tmp_path / "bert.gguf", LLAMA, add_keys=lambda out: out.add_tokenizer_model("bert"))
        )
    whole = write_gguf(tmp_path / "whole.gguf", LLAMA, "Q8_0").read_bytes()
    for size in (5, 30, 700, 1500, len(whole) - 40):
        (tmp_path / "cut.gguf").write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"cut\.gguf: .*truncated"):
            hone.LanguageModel(tmp_path / "cut.gguf")


@pytest.mark.parametrize("suffix", [".tflite", ".circle"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_converted_folder_is_the_same_model(dtype, suffix, hone_cli, tmp_path):
    folder = write_folder(tmp_path / "model", FAMILIES["mistral"], dtype, tokenizer="mistral")
    succeeded(hone_cli("convert", folder, tmp_path / f"model{suffix}"))
    assert_like_transformers(tmp_path / f"model{suffix}", "mistral")
    assert hone.LanguageModel(tmp_path / f"model{suffix}").encode("the") == hone.LanguageModel(folder).encode("the")


def test_the_other_commands_take_a_language_model(small_decoder, hone_cli, tmp_path):
    for path in (small_decoder, write_gguf(tmp_path / "q4.gguf", LLAMA, "Q4_0")):
        assert "FULLY_CONNECTED" in succeeded(hone_cli("inspect", path))
        assert "attention" in succeeded(hone_cli("bench", path, "--runs", "1", "--profile"))
