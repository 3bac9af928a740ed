// Reads a table in a child process, for a library that trusts its files: its crash or endless loop becomes an error.
#pragma once

#include <functional>
#include <memory>

#include "formats/samples/sample_table.h"

namespace hone {

/// Only the child calls `open`.
std::unique_ptr<SampleTable> open_isolated(const std::function<std::unique_ptr<SampleTable>()>& open);

}  // namespace hone
