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
#include "quantize/samples.h"

namespace hone::tools {

/// The samples of one input.
struct Column {
  /// The file or folder, for messages.
  std::string source;
  std::int64_t count = 0;
  std::function<Tensor(std::int64_t number)> read;
  /// Set where each sample has a file of its own.
  std::function<std::filesystem::path(std::int64_t number)> file_of;
  /// Its infinities are no fault.
  bool is_mask = false;
};

struct ArrayOfInput {
  std::string source;
  NpyArray array;
  Tensor input;
};

/// The first axis of each array counts samples; or else each array is one sample.
std::vector<Column> array_columns(std::span<const ArrayOfInput> arrays);

/// Each file is a sample, which `load` reads. Fails now on a .npy file of the wrong shape, and on recordings whose
/// rates differ, rather than late in a long run.
Column file_column(const std::string& source, const Tensor& input, std::int64_t count,
                   const std::function<std::filesystem::path(std::int64_t)>& file_of,
                   std::function<Tensor(const std::filesystem::path&)> load);

/// `input` is at `position` of `inputs`.
Column table_column(const std::string& source, const std::shared_ptr<const SampleTable>& table, const Tensor& input,
                    std::size_t position, std::size_t inputs);

/// From one column for each input. With `must_be_finite`, a sample with a NaN or an infinity is an error.
Samples join_columns(std::vector<Column> columns, bool must_be_finite);

}  // namespace hone::tools
