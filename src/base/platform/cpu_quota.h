#pragma once

#include <filesystem>
#include <optional>

namespace hone {

/// The cores' worth of time that the process's control groups allow it, as `docker run --cpus` sets. `root` is where
/// /proc and /sys are.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace hone
