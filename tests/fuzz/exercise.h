// What is done with a model that has loaded. Any step may raise an Error; nothing else may go wrong.
#pragma once

#include <string_view>

#include "dice.h"
#include "graph/module.h"

namespace hone::fuzz {

/// Runs it on both backends, which must agree on shapes, and on the values of a model of integers. Then optimises,
/// quantises or writes it, as the dice say; what is written must load. A large model is left alone.
void exercise(const Module& module, Dice& dice);

/// Whether HONE_FUZZ_VERBOSE is set, as it is when one input is repeated.
bool is_verbose();

/// Prints it if so. Unlike `hone inspect`, it takes a model that no file holds.
void show(const Module& module);

/// Ends the process, so that libFuzzer keeps the input.
[[noreturn]] void report_fault(std::string_view fault);

}  // namespace hone::fuzz
