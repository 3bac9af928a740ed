#include "formats/text/json_file.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/check.h"
#include "base/platform/file.h"
#include "base/text.h"
#include "formats/text/spelling.h"
#include "formats/text/text_file.h"

namespace hone {
namespace {

constexpr int kMaxDepth = 64;

void check_object(const Json& object) {
  require(object.is_object(), "it must be an object, not {}", object.type_name());
}

/// Without the library's number for it.
std::string_view cause_of(const Json::exception& error) {
  const std::string_view text = error.what();
  return text.substr(text.find("] ") + 2);
}

}  // namespace

Json parse_json(std::string_view text) {
  std::vector<std::set<std::string>> keys;
  // This pass keeps no value, since the library would then take quadratic time.
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    require(depth <= kMaxDepth, "it is nested more than {} deep", kMaxDepth);
    if (event == object_start) keys.emplace_back();
    if (event == object_end) keys.pop_back();
    if (event == key && !keys.back().insert(text_of(parsed)).second)
      fail("it has the key {} twice", quote(text_of(parsed)));
    return event == object_start || event == array_start || event == key;
  };
  try {
    std::ignore = Json::parse(text, check);
  } catch (const Json::exception& error) {
    fail("it is not JSON: {}", cause_of(error));
  }
  return parse_large_json(text);
}

Json parse_large_json(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    fail("it is not JSON: {}", cause_of(error));
  }
}

void with_json_file(const std::filesystem::path& path, const std::function<void(const Json&)>& read) {
  const Bytes file = map_file(path);
  in_context([&] { return path.string(); }, [&] { read(parse_json(as_text(file))); });
}

void check_keys(const Json& object, const std::vector<std::string_view>& keys) {
  check_object(object);
  const std::set<std::string_view> known(keys.begin(), keys.end());
  for (const auto& entry : object.items()) {
    if (known.contains(entry.key())) continue;
    fail("there is no key {}; did you mean '{}'?", quote(entry.key()), nearest_name(entry.key(), keys));
  }
}

std::string text_of(const Json& value) {
  require(value.is_string(), "it must be a string, not {}", value.type_name());
  return value.get<std::string>();
}

std::int64_t integer_of(const Json& value) {
  const bool is_whole = value.is_number() && std::abs(value.get<double>()) < 0x1p53 &&
                        std::trunc(value.get<double>()) == value.get<double>();
  require(is_whole, "it must be a whole number");
  return value.get<std::int64_t>();
}

void with_key(const Json& object, const std::string& key, const std::function<void(const Json&)>& read) {
  check_object(object);
  if (object.contains(key)) in_context([&] { return key; }, [&] { read(object.at(key)); });
}

void with_value(const Json& object, const std::string& key, const std::function<void(const Json&)>& read) {
  with_key(object, key, [&](const Json& value) {
    if (!value.is_null()) read(value);
  });
}

std::optional<std::string> text_at(const Json& object, const std::string& key) {
  std::optional<std::string> text;
  with_value(object, key, [&](const Json& value) { text = text_of(value); });
  return text;
}

std::optional<double> number_at(const Json& object, const std::string& key) {
  std::optional<double> number;
  with_value(object, key, [&](const Json& value) {
    require(value.is_number(), "it must be a number, not {}", value.type_name());
    number = value.get<double>();
  });
  return number;
}

std::optional<bool> flag_at(const Json& object, const std::string& key) {
  std::optional<bool> flag;
  with_value(object, key, [&](const Json& value) {
    require(value.is_boolean(), "it must be true or false, not {}", value.type_name());
    flag = value.get<bool>();
  });
  return flag;
}

void with_needed_key(const Json& object, const std::string& key, const std::function<void(const Json&)>& read) {
  with_key(object, key, read);
  require(object.contains(key), "it needs the key {}", quote(key));
}

void with_each(const Json& object, const std::string& key, const std::function<void(const Json&)>& read) {
  check_object(object);
  if (!object.contains(key)) return;
  const Json& list = object.at(key);
  require(list.is_array(), "{}: it must be a list, not {}", key, list.type_name());
  for (std::size_t index = 0; index < list.size(); ++index)
    in_context([&] { return fmt::format("{}[{}]", key, index); }, [&] { read(list[index]); });
}

std::vector<std::string> texts_of(const Json& object, const std::string& key) {
  std::vector<std::string> texts;
  with_each(object, key, [&](const Json& item) { texts.push_back(text_of(item)); });
  return texts;
}

std::string format_file(const nlohmann::ordered_json& value) {
  try {
    return value.dump(2) + "\n";
  } catch (const Json::exception& error) {
    fail("a name is not UTF-8, which JSON needs: {}", cause_of(error));
  }
}

}  // namespace hone
