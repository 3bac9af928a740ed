// Pictures in the usual formats, decoded by GraphicsMagick.
#pragma once

#include <filesystem>
#include <string_view>

#include "formats/samples/image.h"

namespace hone {

/// GraphicsMagick's name for the format of a file that starts so; empty if it is none that Hone reads.
std::string_view image_format(std::string_view head);

/// Whether the extension promises a picture.
bool is_image_name(const std::filesystem::path& path);

/// By its name or by its first bytes.
bool is_image_file(const std::filesystem::path& path);

/// Upright, with samples of any depth scaled to 0..255.
Image read_image(const Bytes& file, int channels);

}  // namespace hone
