// What a runtime loads and runs right, as data. tables.cc has each one's; nothing else knows a runtime by name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/schema/operator.h"
#include "ops/schema/versions.h"

namespace hone {

/// What a kernel asks of a node, beyond its types and its rank. limits.cc has the test and the words for each.
using Limits = unsigned;
enum Limit : Limits {
  kInt32Arguments = 1 << 0,
  kConstantArguments = 1 << 1,
  kInt32Results = 1 << 2,
  kOneScale = 1 << 3,
  kSameScales = 1 << 4,
  kHasBias = 1 << 5,
  kNoHybrid = 1 << 6,
  kPlainWeights = 1 << 7,
  kWideBias = 1 << 8,
  kNoGroups = 1 << 9,
  kNoDilation = 1 << 10,
  kNoActivation = 1 << 11,
  kNoBatchAxes = 1 << 12,
  kOneAxis = 1 << 13,
  kPlainSlice = 1 << 14,
  kKeepsAxes = 1 << 15,
  kMatrixInput = 1 << 16,
  kImageInput = 1 << 17,
  kNoScalars = 1 << 18,
  kQuantized = 1 << 19,
  kPlainLstm = 1 << 20,
  kSameTypes = 1 << 21,
  kNoUnsigned = 1 << 22,
  kNoWidening = 1 << 23,
  kByWayOfUnsigned = 1 << 24,
  kWideState = 1 << 25,
  kAdjointOfEqualBatches = 1 << 26,
  kTapsCoverStride = 1 << 27,
};

/// Every row that names a node's operator must hold for it.
struct Support {
  std::vector<Op> operators;
  /// Of the data that the node works on; see subject_of().
  TypeSet types;
  Limits limits = 0;
  int max_rank = kMaxRank;
  /// The limits are only for data of these types, if any are named.
  TypeSet limited_types;
  /// Of its results, if any are named.
  TypeSet results;
};

struct Target {
  std::string name;
  /// The newest TensorFlow Lite whose versions of operators it has; nothing if it reads no versions, or has all.
  std::optional<Release> release;
  std::vector<Support> rows;
  /// Whether it lacks the operators that no row names. An application may add custom ones to any.
  bool has_only_rows = false;
  bool needs_fixed_shapes = false;
  bool reads_circle = false;
  /// Whether a float layer's weights can stay narrow in its files.
  bool keeps_narrow_weights = true;
  /// Whether it can compute with INT64, if only to make INT32 of it.
  bool has_int64 = true;
  /// Whether a node that it lacks, but that a file can hold, is written all the same.
  bool only_warns = false;

  bool has(Op op, DataType type) const;
  /// Why it cannot run the node; empty if it can.
  std::string obstacle(const NodeView& node) const;
};

inline constexpr std::string_view kDefaultTarget = "litert";

/// Fails, with the names that there are, on any other.
Target find_target(std::string_view name);

/// The tensor whose type chooses the kernel: the first input, unless that is an axis, a shape or a condition.
const Tensor* subject_of(const NodeView& node);

/// What the limit asks, if the node breaks it; else empty.
std::string_view broken_limit(const NodeView& node, Limits limits);

/// Whether an input says where or how much, and is no data.
bool is_argument(const NodeView& node, int index);

}  // namespace hone
