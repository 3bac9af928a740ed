#pragma once

#include "passes/builder/functions.h"

namespace hone::build {

/// Of the matrices in the last two axes.
Term determinant(const Term& x);

}  // namespace hone::build
