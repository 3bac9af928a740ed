"""The cache, sampling, and `hone generate`."""

import json
import signal
import subprocess
from collections import Counter

import numpy as np
import pytest

import hone
from commands import assert_error, succeeded
from decoders import FAMILIES, IDS, write_folder, write_gguf
from oracles import assert_agree

# A stop token would end a test's answer.
STOPS = [2, 4, 9]


@pytest.fixture
def model(small_decoder):
    return hone.LanguageModel(small_decoder)


def greedy_ids(model, prompt, count):
    model.reset()
    ids = [int(model.feed(prompt).argmax())]
    while len(ids) < count:
        ids.append(int(model.feed(ids[-1:]).argmax()))
    assert not set(ids) & set(STOPS)
    return ids


def shown(model, ids):
    return model.decode([at for at in ids if 10 <= at < 402])


@pytest.mark.parametrize("family", ["llama", "mistral"])
@pytest.mark.parametrize("kind", ["F32", "Q8_0"])
def test_logits_do_not_depend_on_how_the_tokens_are_fed(family, kind, tmp_path):
    path = write_gguf(tmp_path / "model.gguf", FAMILIES[family], kind)
    ids = (IDS * 9)[:600]
    expected = hone.LanguageModel(path).feed(ids, all_logits=True)
    assert np.array_equal(hone.LanguageModel(path, threads=3).feed(ids, all_logits=True), expected)
    model = hone.LanguageModel(path, threads=2)
    # The cache grows past 512.
    for end in (1, 3, 4, 40, 300, 511, 513, 514, 600):
        assert_agree([model.feed(ids[len(model.tokens) : end])], [expected[end - 1]], 1e-4 if kind == "F32" else 3e-2)
    model.truncate(20)
    assert_agree([model.feed(ids[20:25], all_logits=True)], [expected[20:25]], 1e-4 if kind == "F32" else 3e-2)


def test_a_refused_feed_leaves_the_cache(model):
    model.feed(np.array(IDS))
    for ids, message in (
        ([420], "token 420 is out of range"),
        ([-1], "out of range"),
        ([], "no tokens"),
        ([1] * 531, "601 .* 600"),
    ):
        with pytest.raises(ValueError, match=message):
            model.feed(ids)
    with pytest.raises(TypeError):
        model.feed("text")
    assert model.tokens == IDS


def test_the_default_is_the_likeliest_token(model):
    expected = shown(model, greedy_ids(model, model.encode("the then"), 30))
    pieces = list(model.generate("the then", 30))
    assert len(pieces) > 5
    assert "".join(pieces) == expected
    assert "".join(model.generate(model.encode("the then"), 30, temperature=2, top_k=1)) == expected
    assert list(model.generate("the then", 0)) == []


def test_two_answers_may_take_turns(model):
    expected = [list(model.generate(prompt, 12)) for prompt in ("the", "He and")]
    assert list(zip(model.generate("the", 12), model.generate("He and", 12), strict=False)) == list(
        zip(*expected, strict=False)
    )


def test_an_answer_ends_before_its_first_stop_text(model):
    whole = "".join(model.generate("the then", 40))
    for start in range(3, len(whole) - 4, 5):
        stop = whole[start : start + 4]
        assert "".join(model.generate("the then", 40, stop=["never", stop])) == whole[: whole.index(stop)]
    assert "".join(model.generate("the then", 40, stop=whole[-2:] + "never")) == whole


@pytest.mark.parametrize("options", [{}, {"top_k": 5}, {"top_p": 0.3}, {"top_k": 9, "top_p": 0.6}])
def test_draws_follow_the_distribution(options, model):
    logits = model.feed([30]).astype(np.float64) / 0.3
    order = np.argsort(-logits)[: options.get("top_k")]
    weights = np.exp(logits[order] - logits.max())
    weights = weights[: np.searchsorted(np.cumsum(weights), options.get("top_p", 1) * weights.sum()) + 1]
    expected = Counter()
    for token, weight in zip(order, weights / weights.sum(), strict=False):
        expected[shown(model, [token])] += weight
    draws = Counter("".join(model.generate([30], 1, temperature=0.3, seed=seed, **options)) for seed in range(3000))
    assert set(draws) <= set(expected)
    assert max(abs(draws[text] / 3000 - chance) for text, chance in expected.items()) < 0.03


def test_a_seed_repeats_its_answer(model):
    answers = ["".join(model.generate("the", 30, temperature=1, seed=seed)) for seed in (5, 5, 6)]
    assert answers[0] == answers[1] != answers[2]


@pytest.mark.parametrize(
    "options", [{"temperature": -1}, {"top_p": 0}, {"top_k": -1}, {"stop": [""]}, {"max_tokens": -1}]
)
def test_bad_options_are_refused_at_once(options, model):
    with pytest.raises(ValueError, match=next(iter(options))):
        model.generate("the", **options)


def test_the_command_prints_the_answer(model, small_decoder, hone_cli, tmp_path):
    ids = greedy_ids(model, model.encode("the\nthen"), 9)
    (tmp_path / "prompt.txt").write_text("the\nthen", encoding="utf-8-sig", newline="\r\n")
    for prompt in (["--prompt", "the\nthen"], ["--prompt-file", tmp_path / "prompt.txt"]):
        result = json.loads(succeeded(hone_cli("generate", small_decoder, *prompt, "--max-tokens", 9, "--json")))
        assert (result["tokens"], result["text"], result["stop_reason"]) == (ids, shown(model, ids), "max_tokens")
        assert min(result["prefill_tokens_per_second"], result["decode_tokens_per_second"]) > 0
    printed = succeeded(hone_cli("generate", small_decoder, "--prompt", "the\nthen", "--max-tokens", 9))
    assert printed.splitlines() == f"{shown(model, ids)}\n".splitlines()


def test_a_chat_keeps_its_turns_and_its_cache(model, small_decoder, hone_cli):
    flags = ["--chat", "--system", "aaa", "--prompt", "the", "--max-tokens", 6, "--json"]
    answers = map(json.loads, succeeded(hone_cli("generate", small_decoder, *flags, input="\nand\r\nHe")).splitlines())
    messages, cached = [{"role": "system", "content": "aaa"}], 0
    for turn, answer in zip(("the", "and", "He"), answers, strict=True):
        messages.append({"role": "user", "content": turn})
        assert answer["prompt_tokens"] == len(model.encode_chat(messages))
        assert answer["cached_tokens"] >= cached
        assert answer["text"] == "".join(model.generate(messages, 6)).removeprefix(" ")
        messages.append({"role": "assistant", "content": answer["text"]})
        cached = answer["prompt_tokens"]


def test_the_context_ends_an_answer_and_refuses_a_prompt(small_decoder, hone_cli):
    done = hone_cli("generate", small_decoder, "--prompt", "1" * 598, "--json")
    assert json.loads(succeeded(done))["generated_tokens"] == 3
    assert "context of 600 tokens is full" in done.stderr
    assert_error(hone_cli("generate", small_decoder, "--prompt", "1" * 601), "601 tokens", "600")


def test_the_command_s_errors(small_decoder, example, hone_cli):
    assert_error(hone_cli("generate", small_decoder), "--prompt or --chat")
    assert_error(hone_cli("generate", small_decoder, "--prompt", ""), "empty")
    assert_error(hone_cli("generate", small_decoder, "--prompt", "a\udcff"), "not UTF-8: byte 1")
    assert_error(hone_cli("generate", small_decoder, "--prompt", "a", "--max-tokens", "-1"), "--max-tokens")
    assert_error(hone_cli("generate", example / "shapes.tflite", "--prompt", "a"), "shapes.tflite", "no language model")


def test_ctrl_c_ends_the_answer_and_not_the_chat(hone_program, tmp_path):
    config = FAMILIES["tied"] | {"max_position_embeddings": 1 << 24}
    folder = write_folder(tmp_path / "model", config, tokenizer="smollm")
    # With no control token to stop at, an answer would not end by itself.
    tokens = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    tokens["added_tokens"] = []
    (folder / "tokenizer.json").write_text(json.dumps(tokens))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": "<|im_start|>"}))
    command = [
        hone_program,
        "generate",
        folder,
        "--chat",
        "--temperature",
        "3",
        "--stop",
        "\n\n\n\n\n\n\n\n\n\n\n\n\n\n",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as chat:
        chat.stdin.write(b"the\n")
        assert chat.stdout.read(1)
        chat.send_signal(signal.SIGINT)
        chat.communicate(b"", timeout=60)
    assert chat.returncode == 0
