#include "tools/commands/operator_table.h"

#include <map>

#include "backends/cpu/cpu_backend.h"
#include "base/text.h"
#include "ops/schema/registry.h"

namespace hone::tools {
namespace {

std::vector<std::string> names_in(TypeSet set) {
  std::vector<std::string> names;
  for (int number = 0; number < kDataTypeCount; ++number) {
    const auto type = static_cast<DataType>(number);
    if (set.contains(type)) names.push_back(to_lower(type_name(type)));
  }
  if ((set | types::ggml) == set) names.emplace_back("ggml");
  return names;
}

/// Two cells: the types of all its inputs, and of all its outputs.
std::string describe_types(const Operator& declared) {
  TypeSet read;
  TypeSet written;
  for (const Variant& variant : declared.variants) {
    for (const TypeSet set : variant.inputs) read = read | set;
    for (const TypeSet set : variant.outputs) written = written | set;
  }
  return join(names_in(read), " ") + " | " + join(names_in(written), " ");
}

}  // namespace

std::string format_operator_table() {
  std::map<std::string, const Operator*> by_name;
  for (const Operator* declared : all_operators()) {
    by_name[declared->code == Op::CUSTOM ? std::string(declared->custom_name) : op_name(declared->code)] = declared;
  }
  std::string table = "| operator | reads | writes | backends |\n|---|---|---|---|\n";
  for (const auto& [name, declared] : by_name) {
    const char* backends = has_tuned_kernel(*declared) ? "cpu, reference" : "reference";
    table +=
        fmt::format("| {} | {} | {} |\n", name, describe_types(*declared), declared->has(kHosted) ? "any" : backends);
  }
  return table;
}

}  // namespace hone::tools
