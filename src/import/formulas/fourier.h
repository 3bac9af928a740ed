// Fourier transforms of any length, and the arithmetic of complex numbers, in real terms.
#pragma once

#include "passes/builder/functions.h"

namespace hone::build {

struct Complex {
  Term real;
  /// Absent for zeros.
  Term imaginary;

  Term imaginary_or_zeros() const;
  /// Applies a linear function to each part.
  Complex map(const std::function<Term(const Term&)>& function) const;
};

Complex operator+(const Complex& left, const Complex& right);
Complex operator*(const Complex& left, const Complex& right);
Complex conjugate(const Complex& x);

/// From and to a last axis of the parts, of which there may be one.
Complex from_parts(const Term& x);
Term to_parts(const Complex& x);

/// These work along the last axis, which is first cut or padded with zeros. A length is an INT32 scalar.
Complex fourier(const Complex& x, const Term& length, bool is_inverse);
/// Only the first length / 2 + 1 bins.
Complex half_fourier(const Complex& x, const Term& length);
/// The real signal that has those bins.
Term inverse_half_fourier(const Complex& bins, const Term& length);

/// The rows of a short transform, as constants of the shape [bins, length].
Complex fourier_matrix(Emitter& emitter, std::int32_t bins, std::int32_t length);
/// Up to this length one matrix is quicker than factors, and its file stays under 5 MB.
inline constexpr std::int32_t kMaxMatrixLength = 1024;

/// [..., frame, length] from a last axis of samples.
Term frames(const Term& x, const Term& length, const Term& step);

}  // namespace hone::build
