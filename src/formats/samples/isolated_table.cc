#include "formats/samples/isolated_table.h"

#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <span>

#include "base/check.h"

namespace hone {
namespace {

struct Question {
  enum class Kind : std::int64_t { kCount, kInputCount, kCell } kind;
  std::int64_t sample = 0;
  std::size_t input = 0;
  std::size_t most_elements = 0;
};

/// The cell's sizes and data, or the error's text, follow it.
struct Answer {
  bool is_error = false;
  DataType type = DataType::kUInt8;
  /// A count; or a cell's rank, which is -1 for bare bytes.
  std::int64_t number = 0;
  std::size_t bytes = 0;
};

/// Each returns false if the other process has gone.
template <class T, std::size_t kExtent>
bool send_all(int socket, std::span<T, kExtent> values) {
  for (std::span<const std::byte> left = std::as_bytes(values); !left.empty();) {
    const ssize_t count = ::send(socket, left.data(), left.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) left = left.subspan(count);
  }
  return true;
}

template <class T, std::size_t kExtent>
bool receive_all(int socket, std::span<T, kExtent> values) {
  for (std::span<std::byte> left = std::as_writable_bytes(values); !left.empty();) {
    const ssize_t count = ::recv(socket, left.data(), left.size(), 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) left = left.subspan(count);
  }
  return true;
}

/// The signal of this timer ends the process.
void limit_processor_time(std::size_t elements) {
  constexpr std::size_t kSeconds = 10;
  constexpr std::size_t kElementsPerFurtherSecond = 1 << 22;
  const itimerval timer{.it_value = {.tv_sec = static_cast<time_t>(kSeconds + elements / kElementsPerFurtherSecond)}};
  ::setitimer(ITIMER_PROF, &timer, nullptr);
}

void answer(int socket, const SampleTable& table, const Question& question) {
  Answer head;
  SampleTable::Cell cell;
  if (question.kind == Question::Kind::kCell) {
    cell = table.read(question.sample, question.input, question.most_elements);
    head = {.type = cell.type, .number = cell.shape ? std::ssize(*cell.shape) : -1, .bytes = cell.data.size()};
  } else if (question.kind == Question::Kind::kCount) {
    head.number = table.count();
  } else {
    head.number = static_cast<std::int64_t>(table.input_count(question.sample));
  }
  send_all(socket, std::span(&head, 1));
  if (cell.shape) send_all(socket, std::span(*cell.shape));
  send_all(socket, std::span(cell.data));
}

[[noreturn]] void serve(int socket, const std::function<std::unique_ptr<SampleTable>()>& open) noexcept {
  // Whatever the library says as it dies, the parent says better.
  ::close(STDERR_FILENO);
  std::unique_ptr<SampleTable> table;
  for (Question question{}; receive_all(socket, std::span(&question, 1));) {
    limit_processor_time(question.most_elements);
    try {
      if (!table) table = open();
      answer(socket, *table, question);
    } catch (const Error& error) {
      const std::string_view text = error.what();
      const Answer head{.is_error = true, .bytes = text.size()};
      send_all(socket, std::span(&head, 1));
      send_all(socket, std::span(text));
    }
  }
  ::_exit(0);
}

class IsolatedTable : public SampleTable {
 public:
  explicit IsolatedTable(const std::function<std::unique_ptr<SampleTable>()>& open) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) cannot_start(errno);
    child_ = ::fork();
    const int cause = errno;
    ::close(ends[child_ == 0 ? 0 : 1]);
    if (child_ == 0) serve(ends[1], open);
    socket_ = ends[0];
    if (child_ > 0) return;
    ::close(socket_);
    cannot_start(cause);
  }
  IsolatedTable(const IsolatedTable&) = delete;
  IsolatedTable& operator=(const IsolatedTable&) = delete;
  ~IsolatedTable() override {
    // Later children hold this end too, so closing it alone would not be noticed.
    ::shutdown(socket_, SHUT_RDWR);
    ::close(socket_);
    ::waitpid(child_, nullptr, 0);
  }

  std::int64_t count() const override {
    const std::scoped_lock lock(mutex_);
    return ask({Question::Kind::kCount}).number;
  }

  std::size_t input_count(std::int64_t sample) const override {
    const std::scoped_lock lock(mutex_);
    return ask({Question::Kind::kInputCount, sample}).number;
  }

  Cell read(std::int64_t sample, std::size_t input, std::size_t most_elements) const override {
    const std::scoped_lock lock(mutex_);
    const Answer head = ask({Question::Kind::kCell, sample, input, most_elements});
    Cell cell{.type = head.type, .data = std::vector<std::byte>(head.bytes)};
    if (head.number >= 0) check_alive(receive_all(socket_, std::span(cell.shape.emplace(head.number))));
    check_alive(receive_all(socket_, std::span(cell.data)));
    return cell;
  }

 private:
  [[noreturn]] static void cannot_start(int cause) {
    fail("cannot start a process to read it: {}", std::strerror(cause));
  }

  static void check_alive(bool is_alive) {
    require(is_alive, "it is damaged: the library that reads it crashed or did not finish");
  }

  Answer ask(const Question& question) const {
    Answer head;
    check_alive(send_all(socket_, std::span(&question, 1)) && receive_all(socket_, std::span(&head, 1)));
    if (!head.is_error) return head;
    std::string text(head.bytes, '\0');
    check_alive(receive_all(socket_, std::span(text)));
    fail("{}", text);
  }

  mutable std::mutex mutex_;
  int socket_ = -1;
  pid_t child_ = -1;
};

}  // namespace

std::unique_ptr<SampleTable> open_isolated(const std::function<std::unique_ptr<SampleTable>()>& open) {
  auto table = std::make_unique<IsolatedTable>(open);
  // The first question opens the file.
  table->count();
  return table;
}

}  // namespace hone
