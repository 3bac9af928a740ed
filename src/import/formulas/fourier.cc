#include "import/formulas/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace hone::build {
namespace {

constexpr std::int32_t kMaxLength = 1 << 22;
constexpr double kTurn = 2 * std::numbers::pi;
/// The imaginary part of a real bin is this times the real one. Every transform's rounding leaves a trace there; with
/// this sign a negative bin has the phase +pi, as in PyTorch, whose exported atan2 gives -pi for an exact zero.
constexpr float kTrace = -0x1p-40F;

/// exp(-2 pi i * numerator(row, column) / period)
Complex roots(Emitter& emitter, std::int32_t rows, std::int32_t columns, std::int64_t period,
              const std::function<std::int64_t(std::int64_t, std::int64_t)>& numerator = std::multiplies<>()) {
  std::vector<float> cosines;
  std::vector<float> sines;
  for (std::int32_t row = 0; row < rows; ++row) {
    for (std::int32_t column = 0; column < columns; ++column) {
      const std::int64_t part = numerator(row, column) % period;
      const double angle = kTurn * static_cast<double>(part) / static_cast<double>(period);
      cosines.push_back(4 * part % period == 0 && 2 * part % period != 0 ? 0 : static_cast<float>(std::cos(angle)));
      sines.push_back(2 * part % period == 0 ? kTrace * cosines.back() : static_cast<float>(-std::sin(angle)));
    }
  }
  return {emitter.constant({rows, columns}, cosines), emitter.constant({rows, columns}, sines)};
}

/// The matrix is [bins, length].
Complex times_matrix(const Complex& x, const Complex& matrix) {
  const auto times = [](const Term& values, const Term& rows) {
    return rows.is_constant() ? dense(values, rows) : matmul(values, transpose(rows, {1, 0}));
  };
  Complex first{times(x.real, matrix.real), times(x.real, matrix.imaginary)};
  if (!x.imaginary) return first;
  return {first.real - times(x.imaginary, matrix.imaginary), first.imaginary + times(x.imaginary, matrix.real)};
}

Complex first_of(const Complex& x, const Term& count) {
  return x.map([&](const Term& part) { return slice(part, {{-1, part.emitter().ints({0}), count}}); });
}

Complex with_length(const Complex& x, const Term& length) {
  const Term& any = x.real;
  require(any.rank() > 0 && any.type() == DataType::kFloat32, "its signal must be FLOAT32, and not a scalar");
  if (length.is_constant())
    require(length.ints()[0] > 0 && length.ints()[0] <= kMaxLength, "its length must be 1 to {}", kMaxLength);
  if (length.entries() == Sizes{any.sizes().back()}) return x;
  const Term missing = expand_dims(maximum(length - size_of(any, -1), 0), 0);
  const Term cells = reshape(concat({any.emitter().ints(Ints(2 * any.rank() - 1)), missing}, 0), Shape{-1, 2});
  const Term sizes = concat({shape_vector(any, 0, any.rank() - 1), expand_dims(length, 0)}, 0);
  return first_of(x.map([&](const Term& part) { return pad(part, cells); }), length).map([&](const Term& part) {
    return reshape(part, sizes);
  });
}

// NOLINTBEGIN(misc-no-recursion): the factors are shorter, and a power of two has factors.
Complex transform(const Complex& x, const Term& bins);

/// Cooley and Tukey's two steps.
Complex by_factors(const Complex& x, std::int32_t rows, std::int32_t columns) {
  Emitter& emitter = x.real.emitter();
  const auto turned = [](const Term& part) { return move_axis(part, -1, -2); };
  const auto whole = [&](const Complex& lines) { return transform(lines, size_of(lines.real, -1)); };
  const Complex grid = x.map([&](const Term& part) { return turned(reshape(part, Shape{-1, rows, columns})); });
  // NOLINTNEXTLINE(readability-suspicious-call-argument): the grid has been turned.
  const Complex twisted = whole(grid) * roots(emitter, columns, rows, std::int64_t{rows} * columns);
  return whole(twisted.map(turned)).map([&](const Term& part) { return reshape(turned(part), shape_vector(x.real)); });
}

/// Bluestein's convolution with a chirp, for a prime length.
Complex by_chirp(const Complex& x, std::int32_t length) {
  Emitter& emitter = x.real.emitter();
  const auto padded = static_cast<std::int32_t>(std::bit_ceil(2U * length));
  const Term size = emitter.scalar(padded, DataType::kInt32);
  const auto chirp = [&](std::int32_t count) {
    const auto square = [&](std::int64_t /*row*/, std::int64_t at) {
      return std::min(at, padded - at) * std::min(at, padded - at);
    };
    return roots(emitter, 1, count, 2 * std::int64_t{length}, square).map(as_vector);
  };
  const Complex product = fourier(x * chirp(length), size, false) * fourier(conjugate(chirp(padded)), size, false);
  return first_of(fourier(product, size, true), emitter.ints({length})) * chirp(length);
}

Complex transform(const Complex& x, const Term& bins) {
  const std::int32_t length = x.real.size(-1);
  if (length == kUnknownSize) {
    const Term size = size_of(x.real, -1);
    const auto places = [](const Term& count) { return cast(range(count), DataType::kInt64); };
    const Term parts = floor_mod(expand_dims(places(bins), 1) * places(size), cast(size, DataType::kInt64));
    const Term angles = as_real(parts) * (-kTurn / as_real(size));
    const Term is_real = equal(floor_mod(parts * 2, cast(size, DataType::kInt64)), 0);
    const Term cosines = unary(Op::COS, angles);
    return times_matrix(x, {cosines, select(is_real, cosines * kTrace, unary(Op::SIN, angles))});
  }
  if (length <= kMaxMatrixLength)
    return times_matrix(x, fourier_matrix(bins.emitter(), to_size(bins.ints()[0]), length));
  auto rows = static_cast<std::int32_t>(std::sqrt(length));
  while (length % rows != 0) --rows;
  return first_of(rows == 1 ? by_chirp(x, length) : by_factors(x, rows, length / rows), bins);
}

}  // namespace

Complex fourier(const Complex& x, const Term& length, bool is_inverse) {
  if (!is_inverse) return transform(with_length(x, length), length);
  const Term share = 1 / as_real(length);
  return conjugate(fourier(conjugate(x), length, false)).map([&](const Term& part) { return part * share; });
}
// NOLINTEND(misc-no-recursion)

Complex half_fourier(const Complex& x, const Term& length) { return transform(with_length(x, length), length / 2 + 1); }

// Each inner bin stands for its mirror image too.
Term inverse_half_fourier(const Complex& bins, const Term& length) {
  const Term count = length / 2 + 1;
  const Term shares = select(equal(floor_mod(range(count) * 2, length), 0), 1, 2) / as_real(length);
  const Complex half = with_length(bins, count);
  if (!length.is_constant() || length.ints()[0] > kMaxMatrixLength)
    return fourier(conjugate(half).map([&](const Term& part) { return part * shares; }), length, false).real;
  const Complex matrix = roots(length.emitter(), to_size(length.ints()[0]), half.real.size(-1), length.ints()[0]);
  return dense(concat({half.real, half.imaginary_or_zeros()}, -1),
               concat({matrix.real * shares, matrix.imaginary * shares}, 1));
}

Complex fourier_matrix(Emitter& emitter, std::int32_t bins, std::int32_t length) {
  return roots(emitter, bins, length, length);
}

Term frames(const Term& x, const Term& length, const Term& step) {
  const Term count = maximum(binary(Op::FLOOR_DIV, size_of(x, -1) - length, step) + 1, 0);
  return gather(x, expand_dims(range(count) * step, 1) + range(length), -1);
}

Term Complex::imaginary_or_zeros() const {
  return imaginary ? imaginary : fill(shape_vector(real), real.emitter().scalar(0, real.type()));
}

Complex Complex::map(const std::function<Term(const Term&)>& function) const {
  return {function(real), imaginary ? function(imaginary) : Term()};
}

Complex operator+(const Complex& left, const Complex& right) {
  return {left.real + right.real, left.imaginary_or_zeros() + right.imaginary_or_zeros()};
}

Complex operator*(const Complex& left, const Complex& right) {
  if (!left.imaginary) return right.map([&](const Term& part) { return left.real * part; });
  if (!right.imaginary) return left.map([&](const Term& part) { return part * right.real; });
  return {left.real * right.real - left.imaginary * right.imaginary,
          left.real * right.imaginary + left.imaginary * right.real};
}

Complex conjugate(const Complex& x) { return {x.real, x.imaginary ? -x.imaginary : Term()}; }

Complex from_parts(const Term& x) {
  require(x.size(-1) == 1 || x.size(-1) == 2, "the last size of its signal must be known, and be 1 or 2");
  const Terms parts = unstack(x, -1);
  return {parts[0], parts.size() > 1 ? parts[1] : Term()};
}

Term to_parts(const Complex& x) { return stack({x.real, x.imaginary_or_zeros()}, -1); }

}  // namespace hone::build
