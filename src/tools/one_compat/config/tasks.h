// The kinds of Task.
#pragma once

#include <memory>

#include "tools/commands/stage.h"
#include "tools/one_compat/config/task.h"

namespace hone::tools {

/// An importer, with one of the tables of stage_options.h.
std::unique_ptr<Task> import_task(OptionList (*options)(Stage& stage));
std::unique_ptr<Task> resize_task();
std::unique_ptr<Task> optimize_task();
std::unique_ptr<Task> quantize_task();

std::unique_ptr<Task> partition_task();
std::unique_ptr<Task> pack_task();

std::unique_ptr<Task> codegen_task();
std::unique_ptr<Task> profile_task();
std::unique_ptr<Task> infer_task();

}  // namespace hone::tools
