#include "import/onnx/operator.h"

#include <algorithm>
#include <array>

namespace hone::onnx {

#define HONE_FAMILY(name) Translations name##_translations();
#include "import/onnx/operators/families.def"
#undef HONE_FAMILY

std::string full_name(const NodeProto& node) {
  return node.domain.empty() ? std::string(node.op) : fmt::format("{}.{}", node.domain, node.op);
}

const Translation* find_translation(std::string_view op) {
  static const std::map<std::string_view, Translation> table = [] {
    constexpr std::array kFamilies = {
#define HONE_FAMILY(name) name##_translations,
#include "import/onnx/operators/families.def"
#undef HONE_FAMILY
    };
    std::map<std::string_view, Translation> all;
    for (const auto family : kFamilies) {
      for (const Translation& entry : family()) all.emplace(entry.op, entry);
    }
    return all;
  }();
  const auto found = table.find(op);
  return found == table.end() ? nullptr : &found->second;
}

Term translate_as(std::string_view op, const Call& call) { return find_translation(op)->translate(call).terms[0]; }

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> absent) const {
  if (absent && !has(name)) return *absent;
  require(has(name) && attributes.at(name)->ints.size() == 1, "needs an integer attribute '{}'", name);
  return attributes.at(name)->ints[0];
}

float Call::real(std::string_view name, float absent) const {
  if (!has(name)) return absent;
  require(reals(name).size() == 1, "its attribute '{}' must be a float", name);
  return reals(name)[0];
}

std::vector<float> Call::reals(std::string_view name) const {
  return has(name) ? attributes.at(name)->floats : std::vector<float>();
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const Names given = texts(name);
  if (given.empty() || given[0].empty()) return *choices.begin();
  if (std::ranges::count(choices, given[0]) > 0) return given[0];
  std::vector<std::string> names;
  for (const std::string_view known : choices) names.push_back(quote(known));
  fail("{} {} is not supported; {} {}", name, quote(given[0]), join(names, ", "), names.size() == 1 ? "is" : "are");
}

const GraphProto& Call::graph(std::string_view name) const {
  require(has(name) && attributes.at(name)->graph != nullptr, "needs a graph attribute '{}'", name);
  return *attributes.at(name)->graph;
}

double Call::number(std::size_t input, std::string_view name, double absent) const {
  const Term given = (*this)[input];
  if (!given) return absent;
  require(given.is_constant() && given.tensor().elements() == 1, "'{}' must be one constant value", name);
  const Term wide = cast(given, DataType::kFloat64);
  return wide.tensor().data.as<double>()[0];
}

Call Call::with(Terms others) const {
  Call copy = *this;
  copy.inputs = std::move(others);
  return copy;
}

Call Call::with(std::string_view name, Attribute value) const {
  Call copy = *this;
  copy.attributes[name] = copy.added_attributes.emplace_back(std::make_shared<const Attribute>(std::move(value))).get();
  return copy;
}

Term along_channels(const Term& values, int rank) {
  Shape shape(std::max(rank - 1, 1), 1);
  shape[0] = kUnknownSize;
  return reshape(values, shape);
}

}  // namespace hone::onnx
