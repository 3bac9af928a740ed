// Sorting, searching and running totals.
#pragma once

#include "passes/builder/functions.h"

namespace hone::build {

/// The values and their INT32 indices, along the last axis. Of equal values the first comes first.
Terms top_k(const Term& x, const Term& count, bool takes_largest);

/// How many of the ascending `keys`, [rows, count], are below each of `values`, [rows, any]; or are not above it.
Term search_sorted(const Term& keys, const Term& values, bool counts_equal);

/// The distinct rows of a matrix, in ascending order or in that of their first appearance. All are INT32.
struct Distinct {
  /// For each, the row where it first appears, and how often it does.
  Term firsts;
  Term counts;
  /// For each row, which one it is.
  Term numbers;
};
Distinct distinct_rows(const Term& matrix, bool is_sorted);

struct Running {
  std::int64_t axis = 0;
  bool is_exclusive = false;
  bool is_reversed = false;
};
Term running_sum(const Term& x, const Running& how);
/// For any associative function, in as many steps as the length has bits.
Term running(const Term& x, const Running& how, double neutral,
             const std::function<Term(const Term&, const Term&)>& join);

}  // namespace hone::build
