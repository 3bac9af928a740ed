// Changes to a protobuf message that leave it well formed. They need no schema: what parses as a message is one.
#pragma once

#include <string>
#include <string_view>

#include "dice.h"

namespace hone::fuzz {

/// Changes, drops or repeats one field at any depth. Given a `donor`, it takes the like field from that instead.
std::string edit_message(std::string_view message, std::string_view donor, Dice& dice);

/// By libFuzzer's own rules.
std::string edit_bytes(std::string_view bytes);

}  // namespace hone::fuzz
