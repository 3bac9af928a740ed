// A zip archive that follows the model in its file, as labels do. It is carried, never unpacked; but its directory
// counts offsets from the start of the whole file, so they must move when the model's size changes.
#pragma once

#include <cstddef>
#include <vector>

#include "base/bytes.h"

namespace hone::flat {

/// The archive at the end of `file`; not present if there is none.
Bytes find_archive(const Bytes& file);

/// Appends an archive that find_archive() gave.
void append_archive(std::vector<std::byte>& file, const Bytes& archive);

}  // namespace hone::flat
