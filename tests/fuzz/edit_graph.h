// Changes to a model that leave its structure whole, so that they reach shape rules, passes and kernels.
#pragma once

#include <cstddef>
#include <span>

#include "dice.h"
#include "graph/module.h"

namespace hone::fuzz {

/// Changes a shape, an index, an option, a type, a scale or a constant. The result may fail validate().
void edit(Module& module, Dice& dice);

/// Gives one element an odd value.
void edit_element(DataType type, std::span<std::byte> data, Dice& dice);

}  // namespace hone::fuzz
