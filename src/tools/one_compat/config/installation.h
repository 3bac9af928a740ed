// ONE's layout of an installation, with this program in its folder `bin`.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "hone/error.h"

namespace hone::tools {

/// PREFIX/FOLDER/NAME. Fails on a name with a `/`.
std::filesystem::path installed_file(const std::string& folder, const std::string& name);

/// Looks in PREFIX/bin, anywhere under PREFIX/backends, and then in the folders of `search_path`, a value of PATH.
std::filesystem::path find_program(const std::string& name, const std::string& search_path);

/// The BACKEND that PREFIX/target/TARGET.ini names.
std::string backend_of_target(const std::string& target);

class ProgramFailed : public Error {
 public:
  ProgramFailed(const std::string& message, int status) : Error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

/// Without a shell. It shares this program's environment and standard streams.
void run_program(const std::filesystem::path& program, std::span<const std::string> arguments);

}  // namespace hone::tools
