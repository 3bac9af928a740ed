#include "ops/schema/operator.h"

#include <algorithm>

namespace hone {

std::vector<Variant> for_each_type(std::initializer_list<TypeVersion> versions, const std::vector<TypeSet>& inputs,
                                   const std::vector<TypeSet>& outputs, PrepareKernel reference) {
  std::vector<Variant> variants;
  for (const TypeVersion& entry : versions) {
    for (int number = 0; number < kDataTypeCount; ++number) {
      const auto type = static_cast<DataType>(number);
      if (!entry.types.contains(type)) continue;
      Variant& variant = variants.emplace_back(Variant{inputs, outputs, entry.version, reference});
      std::replace(variant.inputs.begin(), variant.inputs.end(), types::same, TypeSet(type));
      std::replace(variant.outputs.begin(), variant.outputs.end(), types::same, TypeSet(type));
    }
  }
  return variants;
}

bool Operator::has_option(std::string_view name) const {
  return std::any_of(options.fields.begin(), options.fields.end(),
                     [&](const OptionField& field) { return field.name == name; });
}

}  // namespace hone
