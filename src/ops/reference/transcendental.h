// Functions in fixed point, bit for bit as LiteRT computes them. Qm.n has m integer and n fraction bits.
#pragma once

#include <cstdint>

#include "ops/reference/fixed_point.h"

namespace hone {

/// e^x in Q0.31, for x <= 0 in Q5.26.
std::int32_t exp_q31(std::int32_t x);

/// 1 / (1 + x) for x in 0..1, both Q0.31.
std::int32_t reciprocal_q31(std::int32_t x);

/// ln(x) in Q5.26, for x >= 1 in Q12.19.
std::int32_t log_q26(std::int32_t x);

/// The logistic function in Q0.15, for x in Q3.12.
std::int16_t logistic_q15(std::int16_t x);

/// tanh(x) in Q0.15, for x with up to 6 integer bits.
std::int16_t tanh_q15(std::int16_t x, int integer_bits);

/// 1 / sqrt(x) for an integer; 1 for anything below 2.
Multiplier inverse_root_multiplier(std::int32_t x);

}  // namespace hone
