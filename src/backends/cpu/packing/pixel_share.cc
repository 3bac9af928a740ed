#include "backends/cpu/packing/pixel_share.h"

namespace hone::cpu {
namespace {

constexpr std::int8_t kOne = 1;

WeightMatrix ones_like(const WeightMatrix& matrix) {
  return {1, 1, matrix.runs, matrix.run_length, 0, 0, DataType::kInt8, &kOne};
}

}  // namespace

PixelShare::PixelShare(const WeightMatrix& matrix, const KernelTable& kernels)
    : kernels_(kernels),
      run_bytes_(matrix.run_length),
      shift_(matrix.byte_shift),
      ones_(ones_like(matrix), Operand::kInt8, kernels),
      packed_(allocate_pages(ones_.bytes)) {
  ones_.pack(ones_like(matrix), packed_.get());
}

GemmCall PixelShare::summing(GemmCall call, std::byte* windows) const {
  call.starts = packed_.get();
  call.weights = packed_.get() + ones_.list[0].weights;
  call.channels = 1;
  call.output = {windows, line_bytes()};
  return call;
}

}  // namespace hone::cpu
