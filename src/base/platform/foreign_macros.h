// Comes before every file on systems other than Linux, whose C libraries define the name of an operator as a macro.
#pragma once

#include <climits>

#undef ARG_MAX
