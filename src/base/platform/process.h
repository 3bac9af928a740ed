// This process, and others that it starts.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>

namespace hone {

std::filesystem::path own_program();
std::size_t peak_memory_bytes();
bool errors_go_to_terminal();
bool is_executable(const std::filesystem::path& file);

struct ProgramEnd {
  /// 0 unless a signal ended it.
  int signal;
  int status;
};

/// Waits for its end.
ProgramEnd start_program(const std::filesystem::path& program, std::span<const std::string> arguments);

/// Ends this process once it has computed for so long.
void limit_processor_time(std::size_t seconds);

/// The connection between this process and a silent copy of it, which runs `serve` with its own end.
class ChildProcess {
 public:
  explicit ChildProcess(const std::function<void(const ChildProcess&)>& serve);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// Each returns false if the other process has gone.
  bool send(std::span<const std::byte> bytes) const;
  bool receive(std::span<std::byte> bytes) const;

 private:
  int socket_ = -1;
  int child_ = -1;
};

}  // namespace hone
