// The program under the names of ONE's commands.
#pragma once

#include <string>
#include <vector>

#include "commands.h"
#include "tools/one_compat/config/task.h"

namespace hone::tools {

bool is_one_command(const std::string& name);

/// The first word is the command's name.
void run_one_command(std::vector<std::string> words, TaskContext context);

}  // namespace hone::tools
