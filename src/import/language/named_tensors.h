// What the files of weights share.
#pragma once

#include <map>
#include <string>

#include "graph/graph.h"

namespace hone::language {

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

/// The bytes of a tensor that starts at `offset`: the file's own, unless they are not aligned there.
inline Bytes tensor_data(const Bytes& file, std::uint64_t offset, const Tensor& tensor) {
  const std::size_t size = tensor.byte_size();
  require(offset <= file.size() && size <= file.size() - offset,
          "the file is truncated: it has {} bytes, and data of {} bytes at offset {}", file.size(), size, offset);
  const Bytes data = file.slice(offset, size);
  const bool is_aligned =
      reinterpret_cast<std::uintptr_t>(data.data()) % std::max<std::size_t>(element_size(tensor.type), 1) == 0;
  return is_aligned ? data : Bytes::copy_of(data.view());
}

}  // namespace hone::language
