#include "delegate/struct_options.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/parse_number.h"
#include "delegate/litert.h"

namespace hone::delegate {
namespace {

struct Member {
  const OptionField* field;
  /// What follows its name in the layout.
  std::string_view form;
  int first_version = 0;
};

std::vector<Member> members_of(const OptionTable& table) {
  std::vector<Member> members;
  std::size_t place_of_rest = 0;
  for (std::string_view layout = table.struct_layout; !layout.empty();) {
    const std::string_view word = layout.substr(0, layout.find(' '));
    layout.remove_prefix(std::min(word.size() + 1, layout.size()));
    if (word == "...") {
      place_of_rest = members.size();
      continue;
    }
    const std::string_view name = word.substr(0, word.find_first_of("+:"));
    const auto field = std::ranges::find(table.fields, name, &OptionField::name);
    require(field != table.fields.end(), "its layout names the unknown option {}", name);
    const std::size_t at = std::min(word.find('@'), word.size());
    const std::optional<int> version = at < word.size() ? parse_number<int>(std::string(word.substr(at + 1))) : 0;
    members.push_back({&*field, word.substr(name.size(), at - name.size()), version.value_or(0)});
  }
  for (const OptionField& field : table.fields) {
    if (std::ranges::find(members, &field, &Member::field) == members.end())
      members.insert(members.begin() + static_cast<std::ptrdiff_t>(place_of_rest++), {&field});
  }
  return members;
}

class StructReader {
 public:
  explicit StructReader(const std::byte* data) : data_(data) {}

  OptionValue read(const Member& member) {
    return std::visit(
        [&]<class T>(const T&) -> OptionValue {
          if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, float>) {
            return next<T>();
          } else if constexpr (std::is_same_v<T, std::int8_t>) {
            return choice(member);
          } else if constexpr (std::is_integral_v<T>) {
            return T{next<int>()};
          } else if constexpr (std::is_same_v<T, std::vector<std::int32_t>>) {
            const auto values = next<std::array<std::int32_t, 8>>();
            return T(values.begin(), values.begin() + std::clamp<std::ptrdiff_t>(next<int>(), 0, values.size()));
          } else if constexpr (std::is_same_v<T, std::vector<float>>) {
            const int count = next<int>();
            const auto* values = next<const float*>();
            return T(values, values + count);
          } else {
            fail("option {} is text, which no struct holds", member.field->name);
          }
        },
        member.field->absent);
  }

 private:
  template <class T>
  T next() {
    T value{};
    offset_ = round_up(offset_, alignof(T));
    std::memcpy(static_cast<void*>(&value), data_ + offset_, sizeof(T));
    offset_ += sizeof(T);
    return value;
  }

  OptionValue choice(const Member& member) {
    const OptionField& field = *member.field;
    const int number = next<int>() - (member.form == "+1" ? 1 : 0);
    if (member.form == ":type") {
      if (number == 0) return field.absent;
      const std::optional<DataType> type = litert::data_type(number);
      if (!type) fail("option {} has the unknown type {}", field.name, number);
      return static_cast<std::int8_t>(*type);
    }
    require(field.choices.empty() || (number >= 0 && std::cmp_less(number, field.choices.size())),
            "option {} has the unknown value {}", field.name, number);
    return static_cast<std::int8_t>(number);
  }

  const std::byte* data_;
  std::size_t offset_ = 0;
};

}  // namespace

Options read_struct(const std::byte* data, const OptionTable& table, int version) {
  Options options;
  if (data == nullptr) return options;
  StructReader reader(data);
  for (const Member& member : members_of(table)) {
    if (version < member.first_version) break;
    options.set(member.field->name, reader.read(member));
  }
  return options;
}

}  // namespace hone::delegate
