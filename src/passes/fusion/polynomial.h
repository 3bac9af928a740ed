// Sums of products of a few quantities that derive from one tensor. Converters spell a formula in many ways, and all
// of them multiply out to the same sum.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace hone {

enum class Atom : std::int8_t {
  kValue,
  /// These two are taken along each line.
  kMean,
  kMeanSquare,
  /// 1 / sqrt(variance + epsilon), of the values as they are or less their mean.
  kInverseRoot,
  /// From here on they are functions of one value: GELU's erf, the tanh of its approximation, relu6(x + 3) / 6, and
  /// max(x, 0).
  kGeluErf,
  kGeluTanh,
  kHardGate,
  kRelu,
};

class Polynomial {
 public:
  /// One number, or one for each position in a line or for each channel.
  using Coefficient = std::vector<double>;
  /// The power of each atom.
  using Powers = std::array<int, static_cast<int>(Atom::kRelu) + 1>;

  Polynomial() = default;
  Polynomial(double constant) : Polynomial(Coefficient{constant}) {}  // NOLINT(*-explicit-*): for writing formulas.
  explicit Polynomial(Coefficient constant) { add_term({}, std::move(constant)); }
  explicit Polynomial(Atom atom, int power = 1);

  friend Polynomial operator+(Polynomial left, const Polynomial& right);
  friend Polynomial operator*(const Polynomial& left, const Polynomial& right);
  friend Polynomial operator-(const Polynomial& left, const Polynomial& right) { return left + right * -1; }

  std::size_t terms() const { return terms_.size(); }
  /// The coefficient of `term`, which is one product of atoms.
  Coefficient coefficient(const Polynomial& term) const;
  /// The same, if it is one number.
  std::optional<double> number(const Polynomial& term) const;
  /// Whether each coefficient is within a relative tolerance of the other's.
  bool is_near(const Polynomial& other, double tolerance = 1e-5) const;

  /// Nothing unless it is one term whose coefficient is one number.
  std::optional<Polynomial> reciprocal() const;
  /// Along each line; nothing if the atoms cannot express it.
  std::optional<Polynomial> mean() const;

 private:
  void add_term(const Powers& powers, Coefficient coefficient);

  std::map<Powers, Coefficient> terms_;
};

}  // namespace hone
