// RFFT2D, and the parts of the complex numbers that it gives: REAL, IMAG and COMPLEX_ABS.

#include <bit>
#include <complex>
#include <numbers>

#include "ops/layout/indices.h"
#include "ops/reference/elementwise.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

using Complex = std::complex<double>;

template <class T>
Kernel complex_part(const NodeView& node) {
  return map_elements<std::complex<T>, T>(node, [op = node.op()](std::complex<T> x) {
    if (op == Op::COMPLEX_ABS) return std::abs(x);
    return op == Op::REAL ? x.real() : x.imag();
  });
}

/// The last two axes are cropped or padded with zeros to the lengths in input 1.
Shapes spectrum_shape(const ShapeContext& context) {
  Shape shape = context.shape(0);
  require(shape.size() >= 2, "its input must have at least rank 2, not {}", shape.size());
  unify_sizes(context.shape(1, 1)[0], 2, "the numbers of lengths and of transformed axes");
  shape.resize(shape.size() - 2);
  const auto lengths = context.ints(1);
  if (!lengths) {
    shape.insert(shape.end(), 2, kUnknownSize);
    return {shape};
  }
  for (const std::int64_t length : *lengths) {
    require(length > 0 && std::has_single_bit(static_cast<std::uint64_t>(length)),
            "the length {} is not a power of two", length);
  }
  shape.insert(shape.end(), {to_size((*lengths)[0]), to_size((*lengths)[1] / 2 + 1)});
  return {shape};
}

/// The radix-2 transform of one length.
class Fourier {
 public:
  explicit Fourier(std::int64_t length) : roots_(length / 2), values_(length) {
    for (std::size_t index = 0; index < roots_.size(); ++index) {
      roots_[index] = std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(index) / static_cast<double>(length));
    }
  }

  /// Transforms `count` elements that lie `step` apart, followed by zeros.
  template <class T>
  const std::vector<Complex>& operator()(const T* input, std::int64_t count, std::int64_t step) {
    const std::int64_t length = std::ssize(values_);
    for (std::int64_t index = 0, mirrored = 0; index < length; ++index) {
      values_[mirrored] = index < count ? Complex(input[index * step]) : Complex();
      // Counts with the bits in reverse order.
      std::int64_t bit = length / 2;
      for (; (mirrored & bit) != 0; bit /= 2) mirrored ^= bit;
      mirrored |= bit;
    }
    for (std::int64_t half = 1; half < length; half *= 2) {
      const std::int64_t root_step = length / (2 * half);
      for (std::int64_t start = 0; start < length; start += 2 * half) {
        for (std::int64_t index = 0; index < half; ++index) {
          const Complex turned = values_[start + half + index] * roots_[index * root_step];
          values_[start + half + index] = values_[start + index] - turned;
          values_[start + index] += turned;
        }
      }
    }
    return values_;
  }

 private:
  std::vector<Complex> roots_;
  std::vector<Complex> values_;
};

Kernel real_fourier(const NodeView& node) {
  if (node.output().elements() == 0) return [](const Operands& /*io*/) {};
  const std::vector<std::int64_t> lengths = node.constant_ints(1);
  const int axis = rank_of(node.input(0).shape) - 2;
  return [input = AroundAxis(node.input(0).shape, axis), output = AroundAxis(node.output().shape, axis),
          down = Fourier(lengths[0]), across = Fourier(lengths[1])](const Operands& io) mutable {
    const std::int64_t rows = std::min(input.size, output.size);
    for (std::int64_t image = 0; image < input.outer; ++image) {
      auto* spectrum = io.out<std::complex<float>>() + image * output.size * output.inner;
      for (std::int64_t row = 0; row < rows; ++row) {
        const float* source = io.in<float>(0) + (image * input.size + row) * input.inner;
        std::copy_n(across(source, input.inner, 1).begin(), output.inner, spectrum + row * output.inner);
      }
      for (std::int64_t column = 0; column < output.inner; ++column) {
        const std::vector<Complex>& values = down(spectrum + column, rows, output.inner);
        for (std::int64_t row = 0; row < output.size; ++row) spectrum[row * output.inner + column] = values[row];
      }
    }
  };
}

Operator declare_part(Op code) {
  return {.code = code,
          .variants = {{{c64}, {f32}, 1, complex_part<float>}, {{c128}, {f64}, 1, complex_part<double>}},
          .traits = kElementwise};
}

}  // namespace

[[gnu::cold]] std::vector<Operator> spectral_operators() {
  return {
      declare_part(Op::REAL),
      declare_part(Op::IMAG),
      declare_part(Op::COMPLEX_ABS),
      {.code = Op::RFFT2D,
       .options = {105},
       .inputs = {2},
       .shape = spectrum_shape,
       .variants = {{{f32, i32}, {c64}, 1, real_fourier}}},
  };
}

}  // namespace hone
