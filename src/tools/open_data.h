// From the arguments of --data to samples: which form each file has, and which input it is for.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/module.h"
#include "tools/host.h"
#include "tools/sample_files.h"

namespace hone::tools {

enum class DataFormat { kNpy, kNpz, kHdf5, kList, kFolder };

/// A word of `input_data_format`.
DataFormat parse_data_format(std::string_view word);

/// By the content. Fails on a file of no such form.
DataFormat find_data_format(const std::filesystem::path& path);

struct DataRequest {
  /// As match_input_files() takes them, with SIGNATURE/NAME for the inputs of other signatures; or one .npz, HDF5 or
  /// list file for all inputs.
  std::vector<std::string> arguments;
  /// Unless set, find_data_format() tells.
  std::optional<DataFormat> format;
  PixelScaling scaling;
};

/// By the number of the graph. The first has samples unless there are no arguments.
using Data = std::map<int, SampleFiles>;

Data open_data(const Module& module, const DataRequest& request, const Host& host, bool must_be_finite);

}  // namespace hone::tools
