// Recordings, through libsndfile. It is loaded for the first one, so that its codecs slow no other command's start.
#pragma once

#include <filesystem>
#include <vector>

namespace hone {

/// By the extension.
bool is_recording_name(const std::filesystem::path& path);

/// In hertz.
int sample_rate_of(const std::filesystem::path& path);

/// In -1..1, as the mean of its channels, at the file's own rate.
std::vector<double> read_recording(const std::filesystem::path& path);

}  // namespace hone
