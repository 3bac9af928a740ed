// Between a tensor's bytes and plain numbers. Doubles hold every value of every type but the largest 64-bit integers.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace hone {

/// The numbers as they are stored. `data` need not be aligned.
std::vector<double> stored_values(DataType type, std::span<const std::byte> data);

/// The numbers that `data` stands for: dequantised, if the tensor is quantised.
std::vector<double> real_values(const Tensor& tensor, std::span<const std::byte> data);

/// Stores the numbers as `type`. Fails on one that an integer type cannot hold.
void store_values(std::span<const double> values, DataType type, std::span<std::byte> data);

/// The same, but quantises them if the tensor is quantised.
void store_real_values(std::span<const double> values, const Tensor& tensor, std::span<std::byte> data);

/// Copies elements of type `from` as type `to`, by the rule of store_values().
void cast_values(DataType from, std::span<const std::byte> source, DataType to, std::span<std::byte> target);

/// Converters leave a scale on some float tensors, where it means nothing.
inline bool holds_quantized_values(const Tensor& tensor) { return tensor.is_quantized() && !is_float(tensor.type); }

}  // namespace hone
