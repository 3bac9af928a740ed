// Files that people take for a model that Hone reads.
#pragma once

#include <string_view>

#include "base/bytes.h"

namespace hone {

/// What the file is, and the next step; empty if it is nothing that is known here.
std::string_view describe_foreign_file(const Bytes& file);

/// Fails with that description if there is one, or if the file is a Git LFS pointer.
void refuse_foreign_file(const Bytes& file);

}  // namespace hone
