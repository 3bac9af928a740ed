// JSON that users write. Errors name the keys that lead to the fault.
#pragma once

#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace hone::tools {

using Json = nlohmann::json;

/// Fails on a key that one object has twice.
Json parse_json(std::string_view text);

/// Reads the value that a file holds, and names the file in an error.
void with_json_file(const std::filesystem::path& path, const std::function<void(const Json&)>& read);

/// Fails unless it is an object with no other keys.
void check_keys(const Json& object, const std::vector<std::string_view>& keys);

std::string text_of(const Json& value);

/// Reads the value of a key, if the object has it, and names the key in an error.
void with_key(const Json& object, const std::string& key, const std::function<void(const Json&)>& read);

/// The same for a key that it must have.
void with_needed_key(const Json& object, const std::string& key, const std::function<void(const Json&)>& read);

/// Reads each item of the list under a key, if the object has it.
void with_each(const Json& object, const std::string& key, const std::function<void(const Json&)>& read);

/// The strings of the list under a key; none if the object lacks it.
std::vector<std::string> texts_of(const Json& object, const std::string& key);

/// Indented. Bytes that are not UTF-8 are an error.
std::string format_file(const nlohmann::ordered_json& value);

}  // namespace hone::tools
