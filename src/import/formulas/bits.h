// Bitwise arithmetic on integers of any type, from the exclusive or and the right shift that TFLite has.
#pragma once

#include "passes/builder/functions.h"

namespace hone::build {

Term bitwise_and(const Term& left, const Term& right);
Term bitwise_or(const Term& left, const Term& right);
Term bitwise_xor(const Term& left, const Term& right);
Term bitwise_not(const Term& x);
/// A count that is negative, or not below the type's width, shifts all bits out.
Term shift_left(const Term& x, const Term& count);
Term shift_right(const Term& x, const Term& count);

}  // namespace hone::build
