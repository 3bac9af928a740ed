// The slots of the tables that frame a model. Those of operators' options are declared with the operators.
#pragma once

#include <flatbuffers/base.h>

#include <array>
#include <utility>

#include "hone/model.h"

namespace hone::flat {

inline constexpr std::uint32_t kSchemaVersion = 3;

constexpr const char* identifier(Format format) { return format == Format::kTflite ? "TFL3" : "CIR0"; }

/// The number of BlockwiseQuantization in the union of quantisation details.
constexpr std::uint8_t blockwise_tag(Format format) { return format == Format::kTflite ? 2 : 3; }

inline constexpr std::array<std::pair<std::int8_t, DataType>, 4> kGgmlTypesOfCircle = {
    {{-2, DataType::kQ4_0}, {-3, DataType::kQ4_1}, {-4, DataType::kQ8_0}, {-5, DataType::kQ8_1}}};

/// Where a slot stands in a table's vtable.
constexpr flatbuffers::voffset_t field(int slot) { return static_cast<flatbuffers::voffset_t>(4 + 2 * slot); }

// clang-format off
namespace model {
enum { kVersion, kOperatorCodes, kSubgraphs, kDescription, kBuffers, kMetadataBuffers, kMetadata, kSignatures };
}
namespace operator_code { enum { kByteCode, kCustomName, kVersion, kCode }; }
namespace subgraph { enum { kTensors, kInputs, kOutputs, kOperators, kName }; }
namespace tensor {
// The last is an external buffer in TFLite and a compression type in Circle.
enum { kShape, kType, kBuffer, kName, kQuantization, kIsVariable, kSparsity, kSignature, kHasRank, kVariants, kStorage };
}
namespace quantization { enum { kMin, kMax, kScales, kZeroPoints, kDetailsTag, kDetails, kAxis }; }
namespace blocks { enum { kScales, kZeroPoints, kSize, kShape }; }
namespace sparsity { enum { kTraversalOrder, kBlockMap, kAxes }; }
namespace sparse_axis { enum { kFormat, kDenseSize, kSegmentsTag, kSegments, kIndicesTag, kIndices }; }
// The tags of a union of tables, each of which has one vector.
namespace index_vector { enum { kValues = 0, kInt32 = 1, kUInt16, kUInt8 }; }
namespace op {
enum { kCodeIndex, kInputs, kOutputs, kOptionsTag, kOptions, kCustomOptions, kCustomFormat, kMutatingInputs,
       kIntermediates, kLargeCustomOffset, kLargeCustomSize, kSecondOptionsTag, kSecondOptions };
}
namespace buffer { enum { kData, kOffset, kSize }; }
namespace metadata { enum { kName, kBuffer }; }
namespace signature { enum { kInputs, kOutputs, kKey, kGraph = 4 }; }
namespace port { enum { kName, kTensor }; }
// clang-format on

/// Codes from this one up do not fit the one-byte field, which then holds this.
inline constexpr std::int32_t kLargestByteCode = 127;

}  // namespace hone::flat
