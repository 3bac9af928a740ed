#include "base/platform/process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <vector>

#include "base/check.h"

namespace hone {

std::filesystem::path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

/// getrusage() will not do: its figure includes the process that started this one.
std::size_t peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  std::size_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kilobytes) return kilobytes * 1024;
  }
  fail("cannot read the peak memory from /proc/self/status");
}

bool errors_go_to_terminal() { return ::isatty(STDERR_FILENO) != 0; }

bool is_executable(const std::filesystem::path& file) { return ::access(file.c_str(), X_OK) == 0; }

ProgramEnd start_program(const std::filesystem::path& program, std::span<const std::string> arguments) {
  std::vector<std::string> words = {program.string()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  std::fflush(nullptr);
  pid_t child = 0;
  const int error = ::posix_spawn(&child, program.c_str(), nullptr, nullptr, argv.data(), environ);
  require(error == 0, "{}: cannot start it: {}", program.string(), std::generic_category().message(error));
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) require(errno == EINTR, "{}: cannot wait for it", program.string());
  return WIFSIGNALED(status) ? ProgramEnd{WTERMSIG(status), 0} : ProgramEnd{0, WEXITSTATUS(status)};
}

void limit_processor_time(std::size_t seconds) {
  const itimerval timer{.it_value = {.tv_sec = static_cast<time_t>(seconds)}};
  ::setitimer(ITIMER_PROF, &timer, nullptr);
}

ChildProcess::ChildProcess(const std::function<void(const ChildProcess&)>& serve) {
  std::array ends = {-1, -1};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) child_ = ::fork();
  const int cause = errno;
  ::close(ends[child_ == 0 ? 0 : 1]);
  socket_ = ends[child_ == 0 ? 1 : 0];
  if (child_ > 0) return;
  if (child_ == 0) {
    ::close(STDERR_FILENO);
    [&]() noexcept {
      serve(*this);
    }();  // NOLINT(bugprone-exception-escape): it must not unwind into its parent's work.
    ::_exit(0);
  }
  ::close(socket_);
  fail("cannot start a process: {}", std::generic_category().message(cause));
}

ChildProcess::~ChildProcess() {
  // Later children hold this end too, so closing it alone would not be noticed.
  ::shutdown(socket_, SHUT_RDWR);
  ::close(socket_);
  ::waitpid(child_, nullptr, 0);
}

bool ChildProcess::send(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

bool ChildProcess::receive(std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::recv(socket_, bytes.data(), bytes.size(), 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace hone
