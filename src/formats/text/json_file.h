// JSON files. Errors name the keys that lead to the fault.
#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

using Json = nlohmann::json;

/// Fails on a key that one object has twice.
Json parse_json(std::string_view text);

/// For what a program wrote: in one pass, with no such check and at any depth.
Json parse_large_json(std::string_view text);

/// Reads the value that a file holds, and names the file in an error.
void with_json_file(const std::filesystem::path& path, const std::function<void(const Json&)>& read);

/// Fails unless it is an object with no other keys.
void check_keys(const Json& object, const std::vector<std::string_view>& keys);

std::string text_of(const Json& value);
std::int64_t integer_of(const Json& value);

/// Reads the value of a key, if the object has it, and names the key in an error.
void with_key(const Json& object, const std::string& key, const std::function<void(const Json&)>& read);

/// The same, where null counts as absent.
void with_value(const Json& object, const std::string& key, const std::function<void(const Json&)>& read);
std::optional<std::string> text_at(const Json& object, const std::string& key);
std::optional<double> number_at(const Json& object, const std::string& key);
std::optional<bool> flag_at(const Json& object, const std::string& key);

/// with_key() for a key that it must have.
void with_needed_key(const Json& object, const std::string& key, const std::function<void(const Json&)>& read);

/// Reads each item of the list under a key, if the object has it.
void with_each(const Json& object, const std::string& key, const std::function<void(const Json&)>& read);

/// The strings of the list under a key; none if the object lacks it.
std::vector<std::string> texts_of(const Json& object, const std::string& key);

/// Indented. Bytes that are not UTF-8 are an error.
std::string format_file(const nlohmann::ordered_json& value);

}  // namespace hone
