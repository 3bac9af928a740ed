// The declaration of an operator: all that readers, writers, passes, the quantiser and the runtime know of it.
// Each family's file in ops/families/ declares its own; families.def lists the families.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/op_code.h"
#include "graph/options.h"
#include "ops/schema/node_view.h"
#include "ops/schema/shape_rule.h"

namespace hone {

/// One field of the table in which files store an operator's options.
struct OptionField {
  template <class T>
  OptionField(int file_slot, const OptionKey<T>& key)
      : slot(file_slot),
        name(key.name),
        absent(static_cast<typename OptionKey<T>::Stored>(key.absent_value())),
        choices(key.choices) {}

  int slot;
  std::string_view name;
  OptionValue absent;
  std::span<const std::string_view> choices;

  const OptionValue& value_in(const Options& options) const {
    const OptionValue* value = options.find(name);
    return value != nullptr ? *value : absent;
  }
};

struct OptionTable {
  /// The table's number in the BuiltinOptions union; 0 if the operator has none.
  int tag = 0;
  std::vector<OptionField> fields;
  /// The tag is of the second union, BuiltinOptions2, which the newest operators use.
  bool in_second_union = false;
  /// The members of the struct in which LiteRT hands the options to a delegate, unless they are `fields` in order.
  std::string_view struct_layout;
  /// A field that Hone does not read, and that a file may therefore not have.
  int changing_slot = -1;
};

class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr explicit TypeSet(DataType type) : mask_(std::uint64_t{1} << static_cast<int>(type)) {}

  constexpr bool contains(DataType type) const { return (mask_ & TypeSet(type).mask_) != 0; }
  constexpr bool operator==(const TypeSet&) const = default;
  constexpr TypeSet operator|(TypeSet other) const {
    other.mask_ |= mask_;
    return other;
  }

 private:
  std::uint64_t mask_ = 0;
};

namespace types {
inline constexpr TypeSet f32{DataType::kFloat32}, f16{DataType::kFloat16}, i8{DataType::kInt8}, u8{DataType::kUInt8},
    i16{DataType::kInt16}, i32{DataType::kInt32}, i64{DataType::kInt64}, boolean{DataType::kBool};
inline constexpr TypeSet i4{DataType::kInt4}, u16{DataType::kUInt16}, u32{DataType::kUInt32}, u64{DataType::kUInt64},
    f64{DataType::kFloat64}, bf16{DataType::kBFloat16}, c64{DataType::kComplex64}, c128{DataType::kComplex128},
    resource{DataType::kResource};
inline constexpr TypeSet ggml = [] {
  using enum DataType;
  TypeSet all;
  for (const DataType type : {kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ8_0, kQ8_1, kQ2_K, kQ3_K, kQ4_K, kQ5_K, kQ6_K})
    all = all | TypeSet(type);
  return all;
}();
inline constexpr TypeSet any_index = i32 | i64;
/// In for_each_type(), the type of the variant at hand.
inline constexpr TypeSet same;
}  // namespace types

/// Makes the reference kernel for a node whose shapes have been inferred. It may fail on what it cannot do exactly.
using PrepareKernel = Kernel (*)(const NodeView&);

/// One combination of types that an operator takes. The last entry of each list stands for all further operands.
struct Variant {
  std::vector<TypeSet> inputs;
  std::vector<TypeSet> outputs;
  /// The operator version that files must state for these types.
  int version = 1;
  PrepareKernel reference = nullptr;
};

struct TypeVersion {
  TypeSet types;
  int version = 1;
};

/// A variant for each of the listed types, which takes the place of types::same.
std::vector<Variant> for_each_type(std::initializer_list<TypeVersion> versions, const std::vector<TypeSet>& inputs,
                                   const std::vector<TypeSet>& outputs, PrepareKernel reference);

/// How many inputs a node has. Those past the first `least` may be left out, unless there can be any number.
struct Arity {
  static constexpr int kAny = 1 << 30;
  int least = 1;
  int most = least;
};

/// What the integer form of an operator asks of its output's scale and zero point.
struct QuantizationRule {
  enum class Kind {
    kFloatOnly,  ///< There is no integer form.
    kFree,       ///< The output has a range of its own.
    kPreserved,  ///< All data inputs and outputs share one scale and zero point.
    kFixed,      ///< The output has the values below, given for INT8. For UINT8 the zero point is 128 higher.
  };
  Kind kind = Kind::kFloatOnly;
  float scale = 0;
  std::int32_t zero_point = 0;
};

inline constexpr QuantizationRule kPreserved{QuantizationRule::Kind::kPreserved};

/// The float operands that are no magnitudes, so that a small error in one is not a small error in the result. The
/// quantiser keeps them, and what they are computed from, in float.
struct ExactOperands {
  enum class Kind {
    kNone,
    kNumber,  ///< A size, an index, an id or a coordinate on a grid.
    kAngle,
    kBox,
  };
  Kind kind = Kind::kNone;
  /// A bit for each input.
  unsigned inputs = ~0U;
  /// Whether its float outputs hold such numbers too.
  bool outputs = false;
};

inline constexpr ExactOperands kReadsNumbers{ExactOperands::Kind::kNumber};
inline constexpr ExactOperands kReadsAndWritesNumbers{.kind = ExactOperands::Kind::kNumber, .outputs = true};

/// The operands of a layer that sums products of data and weights, and adds a bias for each output channel.
struct LinearLayout {
  int data = 0;
  int weights = 1;
  int bias = 2;
  /// The axis of the weights that counts output channels.
  int channel_axis = 0;
};

/// What passes and the quantiser may assume of an operator, so that they need no lists of their own.
using Traits = unsigned;
enum Trait : Traits {
  /// Each output element is a function of the input elements at its own (broadcast) position.
  kElementwise = 1 << 0,
  /// The output has the bytes of input 0.
  kReshape = 1 << 1,
  /// The kernel looks only at the shapes of its inputs, and is given no data.
  kReadsOnlyShapes = 1 << 2,
  /// It updates a variable tensor or other state, or is random, so it is never folded, dropped or reordered.
  kSideEffects = 1 << 3,
  /// The runtime itself runs it, since it calls graphs or uses resources. It has no shape rule and no kernel.
  kHosted = 1 << 4,
  kRecurrent = 1 << 5,      ///< Its weights act on a state in variable tensors.
  kReorders = 1 << 6,       ///< The output has each input element once, in another place.
  kPicks = 1 << 7,          ///< Each output has some of the elements of the data.
  kReduces = 1 << 8,        ///< Over the axes in input 1.
  kAverages = 1 << 9,       ///< It blends elements, so rounding before it is not rounding after it.
  kKeepsExtreme = 1 << 10,  ///< Each output element is the largest or least of several.
  kSeeksExtreme = 1 << 11,  ///< Along an axis, the largest or least values decide its result.
  kHomogeneous = 1 << 12,   ///< A positive factor on a channel of input 0 comes out as the same factor.
  kJumps = 1 << 13,         ///< The last bit of an input can move the result by a whole step.
  kSteep = 1 << 14,         ///< Its slope has no bound.
  kHasPole = 1 << 15,       ///< It is infinite at 0.
};

struct Operator {
  Op code = Op::CUSTOM;
  /// For a custom operator that is built in. Its options are the node's `custom_options`.
  std::string_view custom_name;
  OptionTable options;
  Arity inputs;
  ShapeRule shape = same_shape;
  std::vector<Variant> variants;
  QuantizationRule quantization;
  ExactOperands exact;
  std::optional<LinearLayout> linear;
  /// So many of its first outputs are the inputs of the same numbers with a part overwritten, and may be their buffers.
  int updated_inputs = 0;
  Traits traits = 0;
  /// The version that the node's options and shapes need, where they can need more than its types do.
  int (*min_version)(const NodeView&) = nullptr;
  std::int64_t (*multiply_adds)(const NodeView&) = nullptr;

  bool has(Traits any) const { return (traits & any) != 0; }
  bool has_option(std::string_view name) const;
};

/// For declarations that a function makes.
inline Operator with(Traits traits, Operator declared) {
  declared.traits |= traits;
  return declared;
}
inline Operator with(ExactOperands exact, Operator declared) {
  declared.exact = exact;
  return declared;
}

}  // namespace hone
