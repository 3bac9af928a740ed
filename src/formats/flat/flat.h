// TFLite and Circle: two FlatBuffers schemas so alike that one reader and one writer serve both.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "base/bytes.h"
#include "graph/module.h"
#include "hone/model.h"

namespace hone {

/// On each tensor that was read: the index of its buffer in that file.
struct FileBuffer {
  std::uint32_t index;
};

/// Leaves room for the tables within FlatBuffers' 2 GiB.
inline constexpr std::size_t kMostInnerBytes = std::size_t{1900} << 20;

/// By the identifier in the file; nothing if it is neither format.
std::optional<Format> identify_flat(const Bytes& file);

/// The model as the file states it, validated, with the file's numbers and shapes. Constants point into `file`.
/// A node that reads a sparse constant reads it through an added DENSIFY.
Module read_flat(const Bytes& file);

/// Writes the needed nodes in execution order, and the tensors that they use. Equal modules give equal bytes.
/// If that changes any number, metadata that refers by number is left out.
/// Weights of more than `most_inner_bytes` in all are stored after the flatbuffer.
Bytes write_flat(const Module& module, Format format, std::size_t most_inner_bytes = kMostInnerBytes);

}  // namespace hone
