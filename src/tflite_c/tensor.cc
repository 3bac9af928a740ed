#include <algorithm>
#include <array>

#include "base/check.h"
#include "base/text.h"
#include "graph/data_type.h"
#include "graph/shape.h"
#include "tflite_c/handles.h"

namespace {

/// The runtime numbers its types otherwise than the file does.
constexpr std::array<const char*, 20> kTypeNames = {
    "NOTYPE",  "FLOAT32", "INT32",      "UINT8",  "INT64",    "STRING",  "BOOL",   "INT16",  "COMPLEX64", "INT8",
    "FLOAT16", "FLOAT64", "COMPLEX128", "UINT64", "RESOURCE", "VARIANT", "UINT32", "UINT16", "INT4",      "BFLOAT16"};

std::span<const std::byte> memory_to_copy(const TfLiteTensor& tensor, std::size_t bytes) {
  const std::string& name = tensor.info.name;
  hone::require(bytes == TfLiteTensorByteSize(&tensor), "tensor {} has {} bytes, not {}", hone::quote(name),
                TfLiteTensorByteSize(&tensor), bytes);
  const std::span<const std::byte> memory = tensor.graph->data(tensor);
  hone::require(memory.size() == bytes, "tensor {} has no memory: {}", hone::quote(name),
                tensor.graph->is_allocated() ? "it is an inner one" : "allocate the tensors first");
  return memory;
}

}  // namespace

const char* TfLiteTypeGetName(TfLiteType type) {
  return static_cast<std::size_t>(type) < kTypeNames.size() ? kTypeNames[type] : "Unknown type";
}

TfLiteType TfLiteTensorType(const TfLiteTensor* tensor) {
  const auto* found = std::ranges::find(kTypeNames, hone::type_name(tensor->info.type));
  return found != kTypeNames.end() ? static_cast<TfLiteType>(found - kTypeNames.begin()) : kTfLiteNoType;
}

int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor) { return std::ssize(tensor->info.shape); }

int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis) {
  return axis >= 0 && axis < TfLiteTensorNumDims(tensor) ? tensor->info.shape[axis] : -1;
}

size_t TfLiteTensorByteSize(const TfLiteTensor* tensor) {
  return (hone::element_count(tensor->info.shape) * hone::bit_width(tensor->info.type) + 7) / 8;
}

void* TfLiteTensorData(const TfLiteTensor* tensor) {
  return const_cast<std::byte*>(tensor->graph->data(*tensor).data());
}

const char* TfLiteTensorName(const TfLiteTensor* tensor) { return tensor->info.name.c_str(); }

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor) {
  const hone::Quantization& quantization = tensor->info.quantization;
  if (quantization.scales.size() != 1) return {};
  return {quantization.scales[0], static_cast<int32_t>(quantization.zero_points[0])};
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* data, size_t bytes) {
  return tensor->graph->reporter().attempt([&] {
    hone::require(tensor->graph->is_input(tensor->info.index), "tensor {} is no input", hone::quote(tensor->info.name));
    std::copy_n(static_cast<const std::byte*>(data), bytes,
                const_cast<std::byte*>(memory_to_copy(*tensor, bytes).data()));
  });
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* data, size_t bytes) {
  return tensor->graph->reporter().attempt(
      [&] { std::ranges::copy(memory_to_copy(*tensor, bytes), static_cast<std::byte*>(data)); });
}
