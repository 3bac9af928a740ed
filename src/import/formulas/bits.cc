#include "import/formulas/bits.h"

namespace hone::build {
namespace {

using enum DataType;

Term exclusive_or(const Term& left, const Term& right) { return binary(Op::BITWISE_XOR, left, right); }

/// Half of a sum is the shared bits and half of the others; the halves are taken first, so that nothing overflows.
Term shared_bits(const Term& left, const Term& right) {
  const auto half = [](const Term& x) { return binary(Op::RIGHT_SHIFT, x, 1); };
  return half(left) + half(right) + floor_mod(left, 2) * floor_mod(right, 2) - half(exclusive_or(left, right));
}

Term any_bits(const Term& left, const Term& right) {
  return exclusive_or(exclusive_or(left, right), shared_bits(left, right));
}

Term on_words(const Term& left, const Term& right, Term (*function)(const Term&, const Term&)) {
  require(left.type() == right.type() && !is_float(left.type()), "its operands must be integers of one type");
  const auto convert = bit_width(left.type()) < 32 ? cast : bitcast;
  return convert(function(convert(left, kInt32), convert(right, kInt32)), left.type());
}

Term is_all_out(const Term& count) {
  const Term wide = cast(count, kInt64);
  return either(less(wide, 0), less(bit_width(count.type()) - 1, wide));
}

/// As INT64, for counts that is_all_out() does not name.
Term power_of_two(const Term& count, int most) {
  Ints powers;
  for (int bit = 0; bit <= most; ++bit) powers.push_back(static_cast<std::int64_t>(std::uint64_t{1} << bit));
  return gather(count.emitter().constant({most + 1}, powers), cast(clamp(cast(count, kInt64), 0, most), kInt32), 0);
}

}  // namespace

Term bitwise_and(const Term& left, const Term& right) { return on_words(left, right, shared_bits); }
Term bitwise_or(const Term& left, const Term& right) { return on_words(left, right, any_bits); }
Term bitwise_xor(const Term& left, const Term& right) { return on_words(left, right, exclusive_or); }
Term bitwise_not(const Term& x) { return cast(x.emitter().scalar(-1, kInt64), x.type()) - x; }

Term shift_left(const Term& x, const Term& count) {
  return cast(cast(x, kInt64) * select(is_all_out(count), 0, power_of_two(count, 63)), x.type());
}

Term shift_right(const Term& x, const Term& count) {
  if (x.type() == kUInt64) return select(is_all_out(count), 0, x / cast(power_of_two(count, 63), kUInt64));
  const Term wide = cast(x, kInt64);
  const Term signs = 0 - cast(less(wide, 0), kInt64);
  if (x.type() != kInt64)
    return cast(select(is_all_out(count), signs, cast(binary(Op::RIGHT_SHIFT, x, count), kInt64)), x.type());
  return select(either(is_all_out(count), equal(count, 63)), signs, binary(Op::FLOOR_DIV, x, power_of_two(count, 62)));
}

}  // namespace hone::build
