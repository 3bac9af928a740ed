#include <cstdio>

#include "commands.h"
#include "formats/samples/hdf5.h"
#include "tools/one_compat/config/installation.h"
#include "tools/one_compat/config/task.h"

hone::tools::Host hone::tools::command_host() { return {print_warning, print_result, show_progress, open_hdf5}; }

int main(int argc, char** argv) {
  constexpr int kFailure = 1;
  constexpr int kUsageError = 2;
  try {
    hone::tools::run_command({argv, argv + argc});
    hone::require(std::fflush(stdout) == 0, "cannot write to standard output");
    return 0;
  } catch (const hone::tools::UsageError& error) {
    hone::tools::print_error(error.what());
    return kUsageError;
  } catch (const hone::tools::ProgramFailed& error) {
    hone::tools::print_error(error.what());
    return error.status();
  } catch (const std::bad_alloc&) {
    hone::tools::print_error("out of memory");
  } catch (const std::exception& error) {
    hone::tools::print_error(error.what());
  }
  return kFailure;
}
