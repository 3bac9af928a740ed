// Reads the C struct in which LiteRT holds a node's options, by the operator's declaration.
//
// A member has the C type of its field: bool, float, or int for any integer or enumeration. A list of integers is 8
// ints and then their count; a list of floats is a count and then a pointer. OptionTable::struct_layout names the
// members in order, with spaces between:
//
//   name        that field
//   name+1      an enumeration whose numbers are 1 above the file's
//   name:type   an element type, in LiteRT's numbering
//   name:type@8 the same, in a member that only the hosts with that version of the operator have
//   ...         the fields that are not named, in the order of the table; an empty layout means only this
#pragma once

#include <cstddef>

#include "ops/schema/operator.h"

namespace hone::delegate {

/// `data` may be null.
Options read_struct(const std::byte* data, const OptionTable& table, int version);

}  // namespace hone::delegate
