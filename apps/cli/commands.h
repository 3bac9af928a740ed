// The commands, for the program and for the Python module, whose keywords are their flags.
#pragma once

#include <string>
#include <vector>

#include "tools/host.h"

namespace hone::tools {

/// The arguments are at fault, which gives another exit status.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The first word is the program. The name of one of ONE's commands is that, or the second.
void run_command(std::vector<std::string> words);

/// The program and the module each define it.
Host command_host();

}  // namespace hone::tools
