#include "passes/fusion/polynomial.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace hone {
namespace {

using Coefficient = Polynomial::Coefficient;

template <class Function>
Coefficient combine(const Coefficient& left, const Coefficient& right, const Function& function) {
  Coefficient result(std::max(left.size(), right.size()));
  for (std::size_t at = 0; at < result.size(); ++at)
    result[at] = function(left[left.size() > 1 ? at : 0], right[right.size() > 1 ? at : 0]);
  return result;
}

/// Terms cancel even if a constant such as 1 / width was rounded to a float.
double add_or_cancel(double left, double right) {
  return std::abs(left + right) <= 1e-6 * std::abs(left) && std::isfinite(left) ? 0 : left + right;
}

int& power_of(Polynomial::Powers& powers, Atom atom) { return powers[static_cast<int>(atom)]; }

}  // namespace

Polynomial::Polynomial(Atom atom, int power) {
  Powers powers{};
  power_of(powers, atom) = power;
  add_term(powers, {1});
}

void Polynomial::add_term(const Powers& powers, Coefficient coefficient) {
  if (const auto old = terms_.extract(powers)) coefficient = combine(old.mapped(), coefficient, add_or_cancel);
  if (std::ranges::count(coefficient, coefficient[0]) == std::ssize(coefficient)) coefficient.resize(1);
  if (coefficient != Coefficient{0}) terms_.emplace(powers, std::move(coefficient));
}

Polynomial operator+(Polynomial left, const Polynomial& right) {
  for (const auto& [powers, coefficient] : right.terms_) left.add_term(powers, coefficient);
  return left;
}

Polynomial operator*(const Polynomial& left, const Polynomial& right) {
  Polynomial product;
  for (const auto& a : left.terms_) {
    for (const auto& b : right.terms_) {
      Polynomial::Powers powers{};
      std::ranges::transform(a.first, b.first, powers.begin(), std::plus());
      product.add_term(powers, combine(a.second, b.second, std::multiplies()));
    }
  }
  return product;
}

Coefficient Polynomial::coefficient(const Polynomial& term) const {
  const auto found = terms_.find(term.terms_.begin()->first);
  return found != terms_.end() ? found->second : Coefficient{0};
}

std::optional<double> Polynomial::number(const Polynomial& term) const {
  const Coefficient found = coefficient(term);
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

bool Polynomial::is_near(const Polynomial& other, double tolerance) const {
  const auto differs = [&](double a, double b) { return std::abs(a - b) <= tolerance * std::abs(b) ? 0 : 1; };
  return std::ranges::equal(terms_, other.terms_, [&](const auto& a, const auto& b) {
    return a.first == b.first && std::ranges::count(combine(a.second, b.second, differs), 1) == 0;
  });
}

std::optional<Polynomial> Polynomial::reciprocal() const {
  if (terms_.size() != 1 || terms_.begin()->second.size() != 1) return std::nullopt;
  Powers powers{};
  std::ranges::transform(terms_.begin()->first, powers.begin(), std::negate());
  // Only the root is never 0, so only it may cancel.
  if (std::ranges::count(powers, 0) + (power_of(powers, Atom::kInverseRoot) != 0 ? 1 : 0) < std::ssize(powers))
    return std::nullopt;
  Polynomial result;
  result.add_term(powers, {1 / terms_.begin()->second[0]});
  return result;
}

std::optional<Polynomial> Polynomial::mean() const {
  Polynomial result;
  for (const auto& term : terms_) {
    Powers powers = term.first;
    const int degree = std::exchange(power_of(powers, Atom::kValue), 0);
    const bool is_bent = std::any_of(powers.begin() + static_cast<int>(Atom::kGeluErf), powers.end(), std::identity());
    if (degree > 2 || term.second.size() > 1 || is_bent) return std::nullopt;
    if (degree > 0) ++power_of(powers, degree == 1 ? Atom::kMean : Atom::kMeanSquare);
    result.add_term(powers, term.second);
  }
  return result;
}

}  // namespace hone
