// The graph of the Llama family. Its members differ by a few switches, and by which tensors they have.
#pragma once

#include <vector>

#include "graph/module.h"
#include "import/language/named_tensors.h"
#include "import/language/rope.h"

namespace hone::language {

inline constexpr int kMaxLayers = 1024;

struct LlamaConfig {
  struct Layer {
    /// How many positions a query sees; 0 for all.
    int window = 0;
    bool has_rope = true;
  };

  std::vector<Layer> layers;
  int heads = 0;
  int key_heads = 0;
  /// 0 if it is the width over the heads.
  int head_depth = 0;
  int context_length = 0;
  float epsilon = 0;
  RopeConfig rope;
  /// Whether the embedding may stand in for a missing output layer.
  bool ties_embedding = true;
  /// Otherwise the tensors have Hugging Face's names.
  bool has_gguf_names = false;
};

/// Fails on a tensor that is missing, has the wrong shape, or is left over.
Module build_llama(const LlamaConfig& config, NamedTensors tensors);

}  // namespace hone::language
