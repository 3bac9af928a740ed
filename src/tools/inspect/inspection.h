// `hone inspect`: a model as its file states it, whether or not Hone can run it. For a model of another
// format, that file is the one that `hone convert` would write.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "hone/model.h"
#include "hone/placement.h"
#include "import/import_options.h"

namespace hone::tools {

/// A figure for the main graph, or why there is none.
struct Figure {
  std::optional<std::int64_t> value;
  std::string why_unknown;
};

struct Inspection {
  /// With the file's own numbers and shapes.
  Module module;
  Format format = Format::kTflite;
  std::size_t file_bytes = 0;
  std::size_t operators = 0;
  std::map<std::string, std::size_t> operator_counts;
  /// A buffer that several tensors share counts once.
  std::size_t weight_bytes = 0;
  Figure multiply_adds;
  Figure arena_bytes;
  /// If a list of backends is given.
  std::optional<std::vector<NodePlacement>> placement;
};

/// With a target, of the file that `hone convert` would write for it.
Inspection inspect(const std::filesystem::path& path, const ImportOptions& options, const std::string& target = {});

/// "CONV_2D", or "CUSTOM(name)".
std::string operator_title(const Node& node);

/// The index of the tensor's buffer in the file that it was read from.
std::uint32_t buffer_of(const Tensor& tensor);

}  // namespace hone::tools
