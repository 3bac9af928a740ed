"""Small tokenizers in the forms of the model families, trained by `tokenizers`."""

import json
import random
from functools import cache

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

CONTROLS = [
    *("<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>", "[INST]", "[/INST]"),
    *("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"),
]
CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{{ '<|im_start|>assistant\n' }}"
)
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PARTS = [
    *("the", "then", "there", "He", "and", "aaa", "ing", "'s", "'LL", "n't", "1", "2026", "٣", "½", ".", "...", "--"),
    *(" ", " ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\t", "\xa0", "\u180e", "\u3000", "\x85", "\0", "▁"),
    *("é", "e\u0301", "ß", "ǅ", "日本", "한", "\u1112\u1161\u11ab", "🙂", "👩\u200d💻", "<", "|", ">", "_"),
]


def random_text(seed, extra=()):
    draw = random.Random(seed)
    return "".join(draw.choices([*PARTS, *extra], k=draw.randrange(40)))


def corpus():
    return [random_text(seed).replace("🙂", "").replace("한", "") for seed in range(1000, 1400)]


def byte_level(splitter, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=CONTROLS, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(corpus(), trainer)
    return tokenizer


def by_pattern(digits):
    split = pre_tokenizers.Split(Regex(WORDS.replace("DIGITS", digits)), "isolated")
    return pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def sentence_piece():
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    trainer = trainers.BpeTrainer(vocab_size=150, special_tokens=CONTROLS, show_progress=False)
    tokenizer.train_from_iterator([text.replace(" ", "▁") for text in corpus()], trainer)
    file = json.loads(tokenizer.to_str())
    tokens = file["model"]["vocab"]
    tokens |= {f"<0x{byte:02X}>": len(tokens) + byte for byte in range(256)}
    tokenizer = Tokenizer.from_str(json.dumps(file))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer


@cache
def trained(style):
    if style in ("llama2", "mistral", "metaspace"):
        tokenizer = sentence_piece()
    elif style in ("llama3", "qwen"):
        tokenizer = byte_level(
            by_pattern(r"\p{N}" if style == "qwen" else r"\p{N}{1,3}"), ignore_merges=style == "llama3"
        )
    else:
        words = pre_tokenizers.ByteLevel(add_prefix_space=style == "prefixed")
        tokenizer = byte_level(pre_tokenizers.Sequence([pre_tokenizers.Digits(style == "smollm"), words]))
    if style == "llama2":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    if style in ("mistral", "metaspace"):
        scheme = "first" if style == "mistral" else "always"
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=style == "metaspace")
    if style == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    if style in ("llama2", "llama3", "mistral"):
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False), AddedToken("<think>>", normalized=False)])
    if style in ("prefixed", "llama2"):
        stripped = AddedToken("<gap>", lstrip=True, rstrip=True, normalized=False)
        tokenizer.add_tokens([stripped, AddedToken("word", single_word=True, normalized=False), AddedToken("né")])
    return tokenizer.to_str()


def oracle(style, sees_controls=False):
    tokenizer = Tokenizer.from_str(trained(style))
    tokenizer.encode_special_tokens = not sees_controls
    return tokenizer


def save(style, folder, template=CHATML):
    (folder / "tokenizer.json").write_text(trained(style), encoding="utf-8")
    keys = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "chat_template": template}
    (folder / "tokenizer_config.json").write_text(json.dumps(keys))


def add_gguf_keys(style, name, out):
    """Of a byte-level one, which llama.cpp knows by that name."""
    file = json.loads(trained(style))
    added = {token["content"]: token for token in file["added_tokens"]}
    ids = file["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    tokens = sorted(ids, key=ids.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(name)
    out.add_token_list(tokens)
    out.add_token_types([(3 if added[text]["special"] else 4) if text in added else 1 for text in tokens])
    out.add_token_merges([" ".join(merge) for merge in file["model"]["merges"]])
    out.add_bos_token_id(1)
    out.add_eos_token_id(2)
    out.add_chat_template(CHATML)
