#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace hone {

std::string_view without_byte_order_mark(std::string_view text);

/// Without a byte-order mark. Fails on UTF-16.
std::string_view as_text(const Bytes& file);

/// The same, with \n for each line end of any convention.
std::string with_plain_line_ends(const Bytes& file);

std::vector<std::string> split_lines(const std::string& text);

/// The lines of a UTF-8 file, without a byte-order mark or line ends of any convention.
std::vector<std::string> read_lines(const std::filesystem::path& path);

/// The same as one text, with \n for each line end.
std::string read_text(const std::filesystem::path& path);

/// What stands between white space. As in ONE, quotes are letters like any other.
std::vector<std::string> split_words(const std::string& text);

/// The same, but a word that starts with a single or double quote goes on to the next such quote that ends a word.
std::vector<std::string> split_quoted(std::string_view text);

}  // namespace hone
