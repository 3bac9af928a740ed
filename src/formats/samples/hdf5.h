// ONE's calibration files: input j of sample i is the dataset /value/i/j, of bare bytes if /value has the attribute
// rawData.
#pragma once

#include <filesystem>
#include <memory>

#include "formats/samples/sample_table.h"

namespace hone {

std::unique_ptr<SampleTable> open_hdf5(const std::filesystem::path& path);

}  // namespace hone
