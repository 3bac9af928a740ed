// What differs between the command and the Python module.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "formats/samples/sample_table.h"
#include "hone/compiler.h"
#include "tools/text/console.h"

namespace hone::tools {

struct Host {
  std::function<void(std::string_view message)> warn;
  /// May be empty.
  std::function<void(std::string_view text)> print;
  decltype(QuantizeOptions::progress) progress;
  /// Null in the module, where the library would meet h5py's copy.
  std::unique_ptr<SampleTable> (*open_hdf5)(const std::filesystem::path&) = nullptr;
};

}  // namespace hone::tools
