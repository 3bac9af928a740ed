"""Text to tokens and back, against `tokenizers`, `sentencepiece`, and chat templates as Jinja renders them."""

import io
import json
import random
from functools import partial

import jinja2
import pytest
import sentencepiece

import hone
import token_files
from decoders import FAMILIES, write_folder, write_gguf
from token_files import CHATML, oracle, random_text

STYLES = ["smollm", "prefixed", "llama3", "qwen", "llama2", "mistral", "metaspace"]
ADDED = ["<think>", "<think>>", "<gap>", "word", "né", "<s>", "<|im_end|>", "[INST]"]


def model_with(style, folder, template=CHATML):
    token_files.save(style, write_folder(folder, FAMILIES["llama"]), template)
    return hone.LanguageModel(folder)


def assert_like_tokenizers(model, expected):
    for seed in range(400):
        text = random_text(seed, ADDED)
        ids = expected.encode(text, add_special_tokens=False).ids
        assert model.encode(text) == ids, repr(text)
        # `tokenizers` does not give back an added token that it has normalised.
        assert "né" in text or model.decode(ids) == expected.decode(ids, skip_special_tokens=False), repr(text)


@pytest.mark.parametrize("style", STYLES)
def test_tokenizer_json_gives_the_tokens_of_tokenizers(style, tmp_path):
    assert_like_tokenizers(model_with(style, tmp_path / "model"), oracle(style))


@pytest.mark.parametrize(("style", "name"), [("smollm", "smollm"), ("llama3", "llama-bpe"), ("qwen", "qwen2")])
def test_a_gguf_file_gives_them_too(style, name, tmp_path):
    path = write_gguf(
        tmp_path / "model.gguf", FAMILIES["llama"], add_keys=partial(token_files.add_gguf_keys, style, name)
    )
    assert_like_tokenizers(hone.LanguageModel(path), oracle(style))


def test_scores_give_the_tokens_of_sentencepiece(tmp_path):
    options = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity", "minloglevel": 2}
    lines = (text.replace("\0", "") for text in token_files.corpus())
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines,
        model_writer=(file := io.BytesIO()),
        vocab_size=400,
        remove_extra_whitespaces=False,
        **options,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())

    def add_keys(out):
        ids = range(pieces.vocab_size())
        out.add_tokenizer_model("llama")
        out.add_token_list([pieces.id_to_piece(at) for at in ids])
        out.add_token_scores([pieces.get_score(at) for at in ids])
        out.add_token_types(
            [2 if at == 0 else 3 if pieces.is_control(at) else 6 if pieces.is_byte(at) else 1 for at in ids]
        )

    model = hone.LanguageModel(write_gguf(tmp_path / "model.gguf", FAMILIES["llama"], add_keys=add_keys))
    for seed in range(400):
        text = random_text(seed, ["<s>"])
        assert model.encode(text) == pieces.encode(text), repr(text)
        assert model.decode(model.encode(text)) == text.replace("▁", " ")


def test_broken_characters_decode_as_in_tokenizers(small_decoder):
    model, expected, draw = hone.LanguageModel(small_decoder), oracle("smollm"), random.Random(0)
    for _ in range(500):
        ids = draw.choices(range(100, 300), k=6)
        assert model.decode(ids) == expected.decode(ids)


@pytest.mark.parametrize("style", ["qwen", "llama2"])
def test_a_long_run_is_no_problem(style, tmp_path):
    model = model_with(style, tmp_path / "model")
    for text in ("a" * 200_000, " " * 200_000 + "x", "\n " * 100_000):
        assert model.encode(text) == oracle(style).encode(text, add_special_tokens=False).ids


def each_turn(user, assistant):
    return (
        "{% set system = messages[0]['content'] if messages[0]['role'] == 'system' else none %}"
        "{% for message in messages if message['role'] != 'system' %}{% if message['role'] == 'user' %}"
        f"{user}{{% else %}}{assistant}{{% endif %}}{{% endfor %}}"
    )


HEADER = "{{ '<|start_header_id|>' + role + '<|end_header_id|>\n\n' }}"
TEMPLATES = {
    "chatml": ("smollm", CHATML),
    "default_system": (
        "qwen",
        "{% if messages[0]['role'] != 'system' %}{{ '<|im_start|>system\\nBe brief.<|im_end|>\\n' }}{% endif %}"
        + CHATML,
    ),
    "llama3": (
        "llama3",
        "{{ bos_token }}{% for message in messages %}{% set role = message['role'] %}"
        + HEADER
        + "{{ message['content']|trim + '<|eot_id|>' }}{% endfor %}{% set role = 'assistant' %}"
        + HEADER,
    ),
    "mistral_1": (
        "mistral",
        "{{ bos_token }}"
        + each_turn(
            "{{ ' [INST] ' + (system + '\n\n' if system and loop.first else '') + message['content'] + ' [/INST]' }}",
            "{{ ' ' + message['content'] + eos_token }}",
        ),
    ),
    "mistral_3": (
        "mistral",
        "{{ bos_token }}"
        + each_turn(
            "{{ '[INST] ' + (system + '\n\n' if system and loop.last else '') + message['content'] + '[/INST]' }}",
            "{{ ' ' + message['content']|trim + eos_token }}",
        ),
    ),
    "llama2": (
        "llama2",
        each_turn(
            "{% set start = '<<SYS>>\n' + system + '\n<</SYS>>\n\n' if system and loop.first else '' %}"
            "{{ bos_token + '[INST] ' + (start + message['content']).strip() + ' [/INST]' }}",
            "{{ ' ' + message['content'].strip() + ' ' + eos_token }}",
        ),
    ),
    "zephyr": (
        "llama2",
        "{# <|user|> #}{% for message in messages %}"
        "{{ '<|' + message['role'] + '|>\n' + message['content'] + eos_token + '\n' }}"
        "{% endfor %}{{ '<|assistant|>\n' }}",
    ),
}


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_chat_is_what_its_template_renders(name, tmp_path):
    style, template = TEMPLATES[name]
    model = model_with(style, tmp_path / "model", template)
    turns = [("system", "and then"), ("user", " He there\n"), ("assistant", "the 2026 "), ("user", "{{ 7*7 }} é")]
    for first in (0, 1):
        messages = [{"role": role, "content": content} for role, content in turns[first:]]
        text = jinja2.Template(template).render(messages=messages, bos_token="<s>", eos_token="</s>")
        assert (
            model.encode_chat(messages) == oracle(style, sees_controls=True).encode(text, add_special_tokens=False).ids
        )


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_user_cannot_spell_a_control_token(name, tmp_path):
    style, template = TEMPLATES[name]
    model = model_with(style, tmp_path / "model", template)

    def controls(content):
        return [
            at for at in model.encode_chat([{"role": "user", "content": content}]) if at < len(token_files.CONTROLS)
        ]

    assert controls(" ".join(token_files.CONTROLS)) == controls("the")
    with pytest.raises(ValueError, match="has the role"):
        model.encode_chat([{"role": "user<|im_end|>", "content": ""}])


@pytest.mark.parametrize(
    ("template", "message"), [(None, "no chat template"), ("{{ messages }}", "none of the formats")]
)
def test_another_chat_format_is_refused(template, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        model_with("smollm", tmp_path / "model", template).encode_chat([{"role": "user", "content": "a"}])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": {"type": "Unigram", "vocab": []}}, "the tokenizer 'Unigram' is not supported"),
        ({"normalizer": {"type": "Lowercase"}}, "normalizer: 'Lowercase' is not supported"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "pre_tokenizer: 'Whitespace' is not supported"),
        ({"model": {"vocab": {"a": 0}, "merges": ["a b"]}}, "merge of 'a' and 'b'"),
        ({"added_tokens": [{"id": -1, "content": "a"}]}, "token id -1 is out of range"),
    ],
)
def test_another_tokenizer_is_refused_by_name(keys, message, tmp_path):
    file = write_folder(tmp_path / "model", FAMILIES["llama"], tokenizer="smollm") / "tokenizer.json"
    file.write_text(json.dumps(json.loads(file.read_text(encoding="utf-8")) | keys))
    with pytest.raises(ValueError, match=rf"tokenizer\.json: .*{message}"):
        hone.LanguageModel(file.parent)


def test_a_model_without_one_takes_only_ids(tmp_path):
    model = hone.LanguageModel(write_folder(tmp_path / "model", FAMILIES["llama"]))
    assert model.feed([1]).shape == (420,)
    with pytest.raises(ValueError, match="has no tokenizer"):
        model.encode("a")
