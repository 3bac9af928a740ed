"""`hone quantize` and `hone evaluate` on language models, and their files in LiteRT."""

import json

import numpy as np
import pytest

import hone
from commands import assert_error, succeeded
from decoders import FAMILIES, IDS, weights_of, write_folder, write_gguf
from nets import parse
from oracles import assert_agree, cosine, litert
from token_files import random_text


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "text.txt"
    path.write_text("".join(map(random_text, range(150))).replace("\0", "").replace("\r", ""), encoding="utf-8")
    return path


def run_signature(interpreter, parts, capacity=80):
    """The logits of all tokens, with the cache fed back as the manual says."""
    runner = interpreter.get_signature_runner()
    inputs = {name: port for name, port in runner.get_input_details().items() if name.startswith("past")}
    past = {
        name: np.zeros((1, port["shape"][1], capacity, port["shape"][3]), port["dtype"])
        for name, port in inputs.items()
    }
    logits, position = [], 0
    for ids in parts:
        rows = np.arange(len(ids), dtype=np.int32)
        results = runner(input_ids=np.int32([ids]), position=np.int32([position]), logit_rows=rows, **past)
        past = {name: results[name.replace("past", "present")] for name in past}
        logits.append(results["logits"][0])
        position += len(ids)
    return np.concatenate(logits)


PARTS = [IDS[:60], IDS[60:61], IDS[61:]]


@pytest.mark.parametrize("family", ["llama", "odd_sizes", "mistral", "qwen2_yarn", "qwen3", "smollm3"])
@pytest.mark.parametrize("source", ["folder", "gguf"])
def test_litert_gives_the_logits_of_a_converted_model(family, source, tmp_path):
    path = (write_folder if source == "folder" else write_gguf)(tmp_path / "model", FAMILIES[family])
    hone.convert(path, tmp_path / "model.tflite")
    content, expected = (tmp_path / "model.tflite").read_bytes(), hone.LanguageModel(path).feed(IDS, all_logits=True)
    for interpreter in (
        litert(content, "builtin"),
        litert(content, "xnnpack"),
        hone.Interpreter(model_content=content),
    ):
        assert_agree([run_signature(interpreter, PARTS)], [expected])


@pytest.mark.parametrize("family", ["llama", "tied", "odd_sizes", "qwen3"])
@pytest.mark.parametrize(("weights", "least"), [("int4", 0.88), ("int8", 0.999)])
def test_litert_runs_the_quantised_file(family, weights, least, text, hone_cli, tmp_path):
    folder, path = write_folder(tmp_path / "model", FAMILIES[family], tokenizer="smollm"), tmp_path / "small.tflite"
    succeeded(hone_cli("quantize", folder, path, "--weights", weights, "--data", text))
    model, original = hone.LanguageModel(path), hone.LanguageModel(folder)
    logits = model.feed(IDS, all_logits=True)
    assert cosine(logits, original.feed(IDS, all_logits=True)) > least
    messages = [{"role": "user", "content": "the 日本"}]
    assert (model.encode_chat(messages), model.context_length) == (original.encode_chat(messages), 600)
    for interpreter in (litert(path.read_bytes(), "builtin"), litert(path.read_bytes(), "xnnpack")):
        assert cosine(run_signature(interpreter, PARTS), logits) > 0.998


def test_int4_is_blockwise_but_for_the_output_layer(small_decoder, text, tmp_path):
    hone.quantize(small_decoder, tmp_path / "small.tflite", text, weights="int4")
    tensors = {
        tensor.name.decode(): tensor for tensor in parse((tmp_path / "small.tflite").read_bytes()).subgraphs[0].tensors
    }
    matrices = [name for name, values in weights_of(FAMILIES["llama"]).items() if values.ndim == 2]
    assert len(tensors["lm_head.weight"].quantization.scale) == 420
    assert {tensors[name].quantization.details.blockSize for name in matrices if name != "lm_head.weight"} == {32}


def test_text_lessens_the_error_and_threads_change_nothing(small_decoder, text, hone_cli, tmp_path):
    def divergence(name, *flags):
        succeeded(hone_cli("quantize", small_decoder, tmp_path / name, "--weights", "int4", *flags))
        scores = json.loads(succeeded(hone_cli("evaluate", small_decoder, tmp_path / name, "--data", text, "--json")))
        return scores["models"][1]["divergence"]

    assert divergence("a.tflite", "--data", text, "--threads", 1) < 0.8 * divergence(
        "plain.tflite", "--no-compensation"
    )
    divergence("b.tflite", "--data", text, "--threads", 3)
    assert (tmp_path / "a.tflite").read_bytes() == (tmp_path / "b.tflite").read_bytes()


def test_rounded_weights_are_rounded_again_with_a_warning(hone_cli, tmp_path):
    source = write_gguf(tmp_path / "q8.gguf", FAMILIES["llama"], "Q8_0")
    done = hone_cli("quantize", source, tmp_path / "small.tflite", "--weights", "int4", "--json")
    assert json.loads(succeeded(done))["text"]["divergence"] < 0.1
    assert "rounded already" in done.stderr
    succeeded(hone_cli("quantize", tmp_path / "small.tflite", tmp_path / "again.tflite", "--weights", "int8"))
    assert (
        cosine(*(hone.LanguageModel(path).feed(IDS) for path in (tmp_path / "small.tflite", tmp_path / "again.tflite")))
        > 0.99
    )


def test_a_ruined_model_is_not_written(hone_cli, tmp_path):
    weights = weights_of(FAMILIES["llama"])
    weights["lm_head.weight"] *= 200
    folder = write_folder(tmp_path / "model", FAMILIES["llama"], weights=weights)
    assert_error(hone_cli("quantize", folder, tmp_path / "small.tflite", "--weights", "int4"), "ruined")
    assert not (tmp_path / "small.tflite").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--type", "int8"], "stay float32"),
        (["--weights", "float16"], "int4 or int8"),
        (["--data", "none.txt"], "none.txt"),
    ],
)
def test_other_schemes_are_refused(flags, message, small_decoder, hone_cli, tmp_path):
    assert_error(hone_cli("quantize", small_decoder, tmp_path / "small.tflite", *flags), message)


@pytest.mark.parametrize("style", ["smollm", "llama3"])
def test_perplexity_is_that_of_the_logits(style, text, hone_cli, tmp_path):
    folder = write_folder(tmp_path / "model", FAMILIES["llama"], tokenizer=style)
    model, first = hone.LanguageModel(folder), [1] if style == "llama3" else []
    ids, losses = first + model.encode(text.read_text(encoding="utf-8")), []
    for start in (0, 512):
        model.reset()
        window = first + ids[start + len(first) : start + 512]
        logits = model.feed(window, all_logits=True).astype(np.float64)[128:-1]
        losses += list(np.log(np.exp(logits).sum(1)) - logits[np.arange(383), window[129:]])
    (saved := tmp_path / "windows.txt").write_text(
        text.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n"
    )
    for path in (text, saved):
        scores = json.loads(succeeded(hone_cli("evaluate", folder, "--data", path, "--windows", 2, "--json")))
        assert scores["tokens"] == 766
        assert scores["models"][0]["perplexity"] == pytest.approx(np.exp(np.mean(losses)), 1e-4)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "0 tokens"), ("the é".encode("latin-1"), "not UTF-8"), ("the".encode("utf-16"), "UTF-16")],
)
def test_a_bad_text_is_named(content, message, small_decoder, hone_cli, tmp_path):
    (tmp_path / "bad.txt").write_bytes(content)
    assert_error(hone_cli("evaluate", small_decoder, "--data", tmp_path / "bad.txt"), "bad.txt", message)
