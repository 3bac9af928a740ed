// Control flow and resource variables. The runtime runs these itself: see runtime/hosted.cc.

#include "ops/schema/control_flow.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

constexpr TypeSet kAnyValue =
    f32 | f16 | bf16 | f64 | c64 | c128 | i8 | u8 | i16 | u16 | i32 | u32 | i64 | u64 | boolean;

constexpr OptionKey<std::int8_t> kCompositeFormat{"composite_attributes_format"};

Operator hosted(Op code, OptionTable options, Arity inputs, Variant types) {
  return {.code = code,
          .options = std::move(options),
          .inputs = inputs,
          .variants = {std::move(types)},
          .traits = kSideEffects | kHosted};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> control_operators() {
  const Variant any{{kAnyValue | resource}, {kAnyValue | resource}};
  const OptionTable composite{21,
                              {{0, opt::composite_name},
                               {1, opt::decomposition_graph},
                               {2, opt::composite_attributes},
                               {3, kCompositeFormat},
                               {4, opt::composite_version}},
                              true};
  return {
      hosted(Op::IF, {92, {{0, opt::then_graph}, {1, opt::else_graph}}}, {1, Arity::kAny}, any),
      hosted(Op::WHILE, {93, {{0, opt::condition_graph}, {1, opt::body_graph}}}, {0, Arity::kAny}, any),
      hosted(Op::STABLEHLO_COMPOSITE, composite, {0, Arity::kAny}, any),
      hosted(Op::CALL_ONCE, {103, {{0, opt::init_graph}}}, {0}, {}),
      hosted(Op::VAR_HANDLE, {111, {{0, opt::container}, {1, opt::shared_name}}}, {0}, {{}, {resource}}),
      hosted(Op::READ_VARIABLE, {112}, {1}, {{resource}, {kAnyValue}}),
      hosted(Op::ASSIGN_VARIABLE, {113}, {2}, {{resource, kAnyValue}, {}}),
  };
}

}  // namespace hone
