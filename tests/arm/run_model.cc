// run_model MODEL FOLDER exact|fast: runs a model on FOLDER/inputN, writes FOLDER/outputN, and prints the instruction
// set. The files are raw bytes. It needs only the runtime, which is quick to cross-build.

#include <algorithm>
#include <iostream>

#include "backends/cpu/cpu_backend.h"
#include "base/check.h"
#include "base/platform/file.h"
#include "formats/model_file.h"
#include "runtime/program.h"

int main(int argc, char** argv) try {
  hone::require(argc == 4, "usage: run_model MODEL FOLDER exact|fast");
  const hone::Module module = hone::load_module(argv[1]);
  hone::Session session = hone::Session::of(module, hone::cpu_backend());
  session.may_round = std::string_view(argv[3]) == "fast";
  hone::Program program(session);
  for (std::size_t index = 0; index < program.graph().inputs.size(); ++index) {
    const hone::Bytes input = hone::map_file(fmt::format("{}/input{}", argv[2], index));
    hone::require(input.size() == program.input(index).bytes().size(), "an input has the wrong size");
    std::copy_n(input.data(), input.size(), program.input(index).bytes().begin());
  }
  program.run();
  for (std::size_t index = 0; index < program.graph().outputs.size(); ++index)
    hone::write_file(fmt::format("{}/output{}", argv[2], index), program.output(index).bytes());
  std::cout << hone::cpu_instruction_set() << "\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
