// What the commands say. Results go to standard output; warnings and errors to standard error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "import/import_options.h"

namespace hone::tools {

void print_result(std::string_view text);
void print_warning(std::string_view message);
void print_warnings(std::span<const std::string> warnings);
void print_error(std::string_view message);

/// Redraws a bar, if standard error is a terminal. `total` is 0 where it is not known.
void show_progress(std::string_view step, std::int64_t done, std::int64_t total);
void clear_progress();

/// The module, once its warnings are printed.
Module with_warnings(Imported imported);

/// "128.0B", "3.9K", "1.5M", in powers of 1024.
std::string format_bytes(std::size_t bytes);

/// "FLOAT32 [1, 224, 224, 3]"
std::string format_type(DataType type, const Shape& shape);

/// "1 input", "2 inputs"
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace hone::tools
