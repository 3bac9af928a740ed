// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "hone/types.h"

namespace hone {

/// An array of numbers or booleans in a file, in either byte order and either element order.
class NpyArray {
 public:
  /// Gives a part of a file.
  using Reader = std::function<Bytes(std::size_t offset, std::size_t size)>;

  /// These fail unless the file is a whole .npy file. Memory is held only for the part that is read, unless the array
  /// is in Fortran order.
  explicit NpyArray(const Bytes& file);
  NpyArray(std::size_t file_size, Reader reader);

  static bool has_magic(const Bytes& file);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }

  /// The elements [first, first + count) of the array in C order, in this machine's byte order.
  std::vector<std::byte> read(std::size_t first, std::size_t count) const;

 private:
  std::size_t fortran_position(std::size_t element) const;

  DataType type_ = DataType::kFloat32;
  Shape shape_;
  bool swapped_ = false;
  bool fortran_order_ = false;
  Reader reader_;
  std::size_t data_offset_ = 0;
  /// In Fortran order every sample is spread over all of the data.
  Bytes fortran_data_;
};

std::vector<std::byte> encode_npy(DataType type, const Shape& shape, std::span<const std::byte> data);

}  // namespace hone
