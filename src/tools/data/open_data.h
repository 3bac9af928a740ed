// From the arguments of --data to samples: which form each file has, and which input it is for.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/module.h"
#include "quantize/samples.h"
#include "tools/data/image_options.h"
#include "tools/host.h"

namespace hone::tools {

enum class DataFormat { kNpy, kNpz, kHdf5, kList, kFolder };

/// A word of `input_data_format`.
DataFormat parse_data_format(std::string_view word);

/// By the content. Fails on a file of no such form.
DataFormat find_data_format(const std::filesystem::path& path);

struct DataRequest {
  /// As match_input_files() takes them, with SIGNATURE/NAME for the inputs of other signatures; or for all inputs one
  /// .npz, HDF5 or list file, or a folder of .npz files.
  std::vector<std::string> arguments;
  /// Unless set, find_data_format() tells.
  std::optional<DataFormat> format;
  ImageOptions images;
};

/// The first graph has samples unless there are no arguments.
ModuleSamples open_data(const Module& module, const DataRequest& request, const Host& host, bool must_be_finite);

}  // namespace hone::tools
