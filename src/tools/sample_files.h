// The samples of one graph, from files of any form. They are read as they are asked for, and cast to the inputs' types.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/samples/npy.h"
#include "formats/samples/sample_table.h"
#include "graph/graph.h"
#include "hone/compiler.h"
#include "tools/load_input.h"

namespace hone::tools {

/// A constant for each input of a graph.
using Sample = std::vector<Tensor>;

/// The samples of one input.
struct Column {
  /// The file or folder, for messages.
  std::string source;
  /// The input, whose open axes have the samples' sizes.
  Tensor form;
  std::int64_t count = 0;
  std::function<void(std::int64_t number, std::span<std::byte> buffer)> fill;
  /// Set where each sample has a file of its own.
  std::function<std::filesystem::path(std::int64_t number)> file_of;
};

struct ArrayOfInput {
  std::string source;
  NpyArray array;
  Tensor input;
};

/// The first axis of each array counts samples; or else each array is one sample.
std::vector<Column> array_columns(std::span<const ArrayOfInput> arrays);

/// Each file is a sample, as load_input() reads it.
Column file_column(const std::string& source, const Tensor& input, std::int64_t count,
                   const std::function<std::filesystem::path(std::int64_t)>& file_of, const PixelScaling& scaling);

Column table_column(const std::string& source, const std::shared_ptr<const SampleTable>& table, const Graph& graph,
                    std::size_t position);

class SampleFiles {
 public:
  /// One for each input. With `must_be_finite`, a sample with a NaN or an infinity is an error.
  SampleFiles(std::vector<Column> columns, bool must_be_finite);

  /// The inputs, with the shapes of a sample.
  const std::vector<Tensor>& forms() const { return forms_; }
  std::int64_t count() const { return columns_.empty() ? 0 : columns_[0].count; }

  /// A SampleSource.
  bool operator()(std::int64_t number, std::span<const std::span<std::byte>> inputs) const;

 private:
  std::vector<Column> columns_;
  std::vector<Tensor> forms_;
  bool must_be_finite_;
};

/// Nothing if `source`, which fills inputs like `forms`, has no such sample.
std::optional<Sample> take_sample(const SampleSource& source, std::span<const Tensor> forms, std::int64_t number);

/// The first few.
std::vector<Sample> take_samples(const SampleSource& source, std::span<const Tensor> forms);

}  // namespace hone::tools
