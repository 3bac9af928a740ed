// `one-partition`: a model as several files, each for one backend.
#pragma once

#include <filesystem>

#include "tools/one_compat/partition/part_file.h"

namespace hone::tools {

/// Writes STEM.00001_BACKEND.circle and so on, STEM.conn.json and STEM.conn.ini into `folder`.
void run_partition(const std::filesystem::path& model, const PartRules& rules, const std::filesystem::path& folder);

}  // namespace hone::tools
