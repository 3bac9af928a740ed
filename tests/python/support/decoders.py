"""Small language models with seeded weights, as Hugging Face folders and as GGUF files."""

import json

import gguf
import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

import token_files

BASE = {
    "model_type": "llama",
    "vocab_size": 420,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 600,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
    "tie_word_embeddings": False,
}
LLAMA3_ROPE = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
YARN_ROPE = {"factor": 4.0, "original_max_position_embeddings": 150}
FAMILIES = {
    name: BASE | keys
    for name, keys in {
        "llama": {},
        "tied": {"tie_word_embeddings": True, "num_key_value_heads": 4},
        "odd_sizes": {"hidden_size": 36, "intermediate_size": 50, "num_attention_heads": 3, "num_key_value_heads": 1},
        "biases": {"attention_bias": True, "mlp_bias": True, "head_dim": 32},
        "llama3": {"rope_scaling": {"rope_type": "llama3", **LLAMA3_ROPE}},
        "linear": {"rope_scaling": {"type": "linear", "factor": 3.0}},
        "dynamic": {"rope_scaling": {"rope_type": "dynamic", "factor": 2.0}},
        "mistral": {"model_type": "mistral", "sliding_window": 11},
        "qwen2": {"model_type": "qwen2", "sliding_window": 7, "use_sliding_window": False},
        "qwen2_yarn": {"model_type": "qwen2", "rope_scaling": {"type": "yarn", **YARN_ROPE}},
        "qwen2_window": {
            "model_type": "qwen2",
            "sliding_window": 7,
            "use_sliding_window": True,
            "max_window_layers": 1,
        },
        "qwen3": {
            "model_type": "qwen3",
            "head_dim": 32,
            "rope_parameters": {"rope_type": "default", "rope_theta": 90.0},
        },
        "smollm3": {"model_type": "smollm3", "num_hidden_layers": 4, "pad_token_id": 0},
    }.items()
}
IDS = [(7 * at * at + 3 * at) % 400 for at in range(70)]
# Those of IDS whose logits are recorded.
RECORDED = [0, 1, 12, 40, 69]


def head_depth(config):
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def shapes_of(config):
    width, inner, depth = config["hidden_size"], config["intermediate_size"], head_depth(config)
    queries, keys = config["num_attention_heads"] * depth, config["num_key_value_heads"] * depth
    layers = {
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
    }
    biased = list(layers) if config["model_type"] == "qwen2" else []
    layers |= {"self_attn.o_proj": (width, queries), "mlp.down_proj": (width, inner)}
    layers |= dict.fromkeys(["mlp.gate_proj", "mlp.up_proj"], (inner, width))
    parts = {f"{name}.bias": layers[name][:1] for name in (layers if config.get("mlp_bias") else biased)}
    parts |= {f"{name}.weight": shape for name, shape in layers.items()}
    parts |= dict.fromkeys(["input_layernorm.weight", "post_attention_layernorm.weight"], (width,))
    if config["model_type"] == "qwen3":
        parts |= dict.fromkeys(["self_attn.q_norm.weight", "self_attn.k_norm.weight"], (depth,))
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width), "model.norm.weight": (width,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = (config["vocab_size"], width)
    for layer in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in parts.items()}
    return shapes


def weights_of(config):
    """Each is exact in both 16-bit types, and the same with any version of NumPy."""
    weights = {}
    for seed, (name, shape) in enumerate(shapes_of(config).items()):
        steps = (np.random.PCG64(seed).random_raw(np.prod(shape)) % 255).astype(np.float32).reshape(shape) - 127
        scale = 2.0 ** -np.round(6 + np.log2(shape[-1]) / 2)
        weights[name] = np.float32(1 + steps // 4 / 64 if "norm" in name else steps * scale)
    return weights


def write_folder(folder, config, dtype=np.float32, shards=1, weights=None, tokenizer=None):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    tensors = {name: values.astype(dtype) for name, values in (weights or weights_of(config)).items()}
    places = {
        name: f"model-{at % shards}.safetensors" if shards > 1 else "model.safetensors"
        for at, name in enumerate(tensors)
    }
    for file in set(places.values()):
        save_file({name: tensors[name] for name in tensors if places[name] == file}, folder / file)
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    if tokenizer:
        token_files.save(tokenizer, folder)
    return folder


def rope_keys(config, out):
    scaling = config.get("rope_scaling") or config.get("rope_parameters") or {}
    kind, base = scaling.get("rope_type", scaling.get("type")), scaling.get("rope_theta", config["rope_theta"])
    out.add_rope_freq_base(base)
    if kind in ("linear", "yarn"):
        out.add_rope_scaling_type(gguf.RopeScalingType(kind))
        out.add_rope_scaling_factor(scaling["factor"])
    if kind == "yarn":
        out.add_rope_scaling_orig_ctx_len(scaling["original_max_position_embeddings"])
    if kind == "llama3":
        turns = 64 / (2 * np.pi) * base ** -np.linspace(0, 1, head_depth(config) // 2, endpoint=False)
        kept = np.clip((turns - 1) / 3, 0, 1)
        out.add_tensor("rope_freqs.weight", np.float32(1 / (kept + (1 - kept) / 8)))


def write_gguf(path, config, kind="F32", weights=None, add_keys=None, architecture=None):
    """`weights` that are bytes are blocks of that kind already."""
    architecture = architecture or {"mistral": "llama"}.get(config["model_type"], config["model_type"])
    out = gguf.GGUFWriter(path, architecture)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_key_length(head_depth(config))
    out.add_value_length(head_depth(config))
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if config["model_type"] == "mistral":
        out.add_sliding_window(config["sliding_window"])
    rope_keys(config, out)
    if add_keys:
        add_keys(out)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, config["num_hidden_layers"])
    for name, stored in (weights or weights_of(config)).items():
        values = stored
        if "qwen" not in architecture and ("q_proj" in name or "k_proj" in name):
            values = (
                values.reshape(-1, 2, head_depth(config) // 2, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)
            )
        own = gguf.GGMLQuantizationType[kind if values.ndim == 2 else "F32"]
        values = values if values.dtype == np.uint8 else gguf.quantize(values, own)
        out.add_tensor(names.get_name(name, (".weight", ".bias")), values, raw_dtype=own)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return path


def random_blocks(rng, shape, kind):
    """Any bits but for the float16 fields, and the values that `gguf` reads from them, which are of a size to run."""
    own = gguf.GGMLQuantizationType[kind]
    elements, size = gguf.GGML_QUANT_SIZES[own]
    blocks = rng.integers(0, 256, (np.prod(shape) // elements, size), np.uint8)
    starts = {"Q2_K": [80, 82], "Q3_K": [108], "Q6_K": [208]}.get(kind, [0] if kind.endswith("_0") else [0, 2])
    halves = rng.uniform(0.5, 1, (len(blocks), 1)) * rng.choice([-1, 1], (len(blocks), 1))
    for _ in range(2):
        for start in starts:
            blocks[:, start : start + 2] = halves.astype(np.float16).view(np.uint8)
        values = gguf.dequantize(blocks.reshape(shape[0], -1), own)
        halves /= values.std() * np.sqrt(shape[1])
    return blocks.reshape(shape[0], -1), values


DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16]
