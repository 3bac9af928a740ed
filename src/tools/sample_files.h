#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "formats/samples/npy.h"
#include "graph/graph.h"
#include "hone/compiler.h"

namespace hone::tools {

/// A constant for each input of a graph.
using Sample = std::vector<Tensor>;

/// One .npy file for each input, whose first axis counts samples; or else each file is one sample. Their sizes fill the
/// inputs' open axes. They are cast to the inputs' types as they are asked for, straight from the mapped files.
class SampleFiles {
 public:
  SampleFiles(const Graph& graph, std::span<const std::filesystem::path> files);

  /// The inputs, with the shapes of a sample.
  const std::vector<Tensor>& forms() const { return forms_; }

  /// A SampleSource.
  bool operator()(std::int64_t number, std::span<const std::span<std::byte>> inputs) const;

 private:
  std::vector<std::string> paths_;
  std::vector<NpyArray> arrays_;
  std::vector<Tensor> forms_;
  std::int64_t count_ = 0;
};

/// The first few of `source`, which fills inputs like `forms`.
std::vector<Sample> take_samples(const SampleSource& source, std::span<const Tensor> forms);

}  // namespace hone::tools
