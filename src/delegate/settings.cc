#include "delegate/settings.h"

#include <array>
#include <limits>

#include "base/check.h"
#include "base/parse_number.h"
#include "base/split_list.h"
#include "base/text.h"
#include "runtime/thread_pool.h"

namespace hone::delegate {
namespace {

constexpr int kAnyNumber = std::numeric_limits<int>::max();

int whole_number(std::string_view text, int most) {
  const int number = parse_number<int>(text).value_or(-1);
  require(number >= 0 && number <= most, "{} is no whole number from 0{}", quote(text),
          most == kAnyNumber ? " up" : fmt::format(" to {}", most));
  return number;
}

/// Whether it is the first of the two words.
bool choose(std::string_view text, std::string_view first, std::string_view second) {
  const std::string word = to_lower(text);
  require(word == first || word == second, "{} is neither '{}' nor '{}'", quote(text), first, second);
  return word == first;
}

void set_exclusions(Settings& settings, std::string_view list) {
  for (const std::string& name : split_list(list, ','))
    settings.exclusions.push_back(name[0] == '#' ? fmt::format("#{}", whole_number(name.substr(1), kAnyNumber)) : name);
}

struct Option {
  std::string_view key;
  void (*set)(Settings&, std::string_view);
};

constexpr std::array<Option, 6> kOptions = {{
    {"backends", [](Settings& to, std::string_view text) { to.engine.backend = text; }},
    {"num_threads", [](Settings& to, std::string_view text) { to.threads = whole_number(text, kMaxThreads); }},
    {"precision",
     [](Settings& to, std::string_view text) {
       to.engine.precision = choose(text, "exact", "fast") ? Precision::kExact : Precision::kFast;
     }},
    {"exclude", set_exclusions},
    {"max_partitions", [](Settings& to, std::string_view text) { to.max_partitions = whole_number(text, kAnyNumber); }},
    {"verbose", [](Settings& to, std::string_view text) { to.is_verbose = choose(text, "true", "false"); }},
}};

}  // namespace

void Settings::set(std::string_view key, std::string_view value) {
  std::vector<std::string> keys;
  for (const Option& option : kOptions) {
    if (option.key == key) {
      in_context([&] { return "option " + quote(key); }, [&] { option.set(*this, trimmed(value)); });
      return;
    }
    keys.push_back(quote(option.key));
  }
  fail("there is no option {}; there are {}", quote(key), join(keys, ", "));
}

}  // namespace hone::delegate
