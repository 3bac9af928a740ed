// The operator families. Each is defined in the file of its name, and read only by the registry.
#pragma once

#include <array>
#include <vector>

#include "ops/operator.h"

namespace hone {

std::vector<Operator> activation_operators();
std::vector<Operator> arithmetic_operators();
std::vector<Operator> conversion_operators();
std::vector<Operator> convolution_operators();
std::vector<Operator> fully_connected_operators();
std::vector<Operator> joining_operators();
std::vector<Operator> padding_operators();
std::vector<Operator> pooling_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> reshaping_operators();
std::vector<Operator> slicing_operators();
std::vector<Operator> softmax_operators();

inline constexpr std::array kFamilies = {
    activation_operators,      arithmetic_operators, conversion_operators, convolution_operators,
    fully_connected_operators, joining_operators,    padding_operators,    pooling_operators,
    reduction_operators,       reshaping_operators,  slicing_operators,    softmax_operators,
};

}  // namespace hone
