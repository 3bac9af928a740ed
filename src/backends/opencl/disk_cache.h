// What is slow to make and can be made again, kept between processes. Nothing here fails: an entry that is missing,
// stale or damaged reads as absent, and one that cannot be written is lost.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hone::opencl {

/// `key` is all that the content depends on, at any length. `kind` ends the file's name.
std::optional<std::string> read_cached(std::string_view kind, std::string_view key);
void write_cached(std::string_view kind, std::string_view key, std::string_view content);

}  // namespace hone::opencl
