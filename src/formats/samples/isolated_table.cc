#include "formats/samples/isolated_table.h"

#include <mutex>
#include <span>

#include "base/check.h"
#include "base/platform/process.h"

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

template <class T, std::size_t kExtent>
bool send_all(const ChildProcess& other, std::span<T, kExtent> values) {
  return other.send(std::as_bytes(values));
}

template <class T, std::size_t kExtent>
bool receive_all(const ChildProcess& other, std::span<T, kExtent> values) {
  return other.receive(std::as_writable_bytes(values));
}

void answer(const ChildProcess& parent, const SampleTable& table, const Question& question) {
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
  send_all(parent, std::span(&head, 1));
  if (cell.shape) send_all(parent, std::span(*cell.shape));
  send_all(parent, std::span(cell.data));
}

void serve(const ChildProcess& parent, const std::function<std::unique_ptr<SampleTable>()>& open) {
  constexpr std::size_t kSeconds = 10;
  constexpr std::size_t kElementsPerFurtherSecond = 1 << 22;
  std::unique_ptr<SampleTable> table;
  for (Question question{}; receive_all(parent, std::span(&question, 1));) {
    limit_processor_time(kSeconds + question.most_elements / kElementsPerFurtherSecond);
    try {
      if (!table) table = open();
      answer(parent, *table, question);
    } catch (const Error& error) {
      const std::string_view text = error.what();
      const Answer head{.is_error = true, .bytes = text.size()};
      send_all(parent, std::span(&head, 1));
      send_all(parent, std::span(text));
    }
  }
}

class IsolatedTable : public SampleTable {
 public:
  explicit IsolatedTable(const std::function<std::unique_ptr<SampleTable>()>& open)
      : child_([&](const ChildProcess& parent) { serve(parent, open); }) {}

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
    if (head.number >= 0) check_alive(receive_all(child_, std::span(cell.shape.emplace(head.number))));
    check_alive(receive_all(child_, std::span(cell.data)));
    return cell;
  }

 private:
  static void check_alive(bool is_alive) {
    require(is_alive, "it is damaged: the library that reads it crashed or did not finish");
  }

  Answer ask(const Question& question) const {
    Answer head;
    check_alive(send_all(child_, std::span(&question, 1)) && receive_all(child_, std::span(&head, 1)));
    if (!head.is_error) return head;
    std::string text(head.bytes, '\0');
    check_alive(receive_all(child_, std::span(text)));
    fail("{}", text);
  }

  mutable std::mutex mutex_;
  ChildProcess child_;
};

}  // namespace

std::unique_ptr<SampleTable> open_isolated(const std::function<std::unique_ptr<SampleTable>()>& open) {
  auto table = std::make_unique<IsolatedTable>(open);
  // The first question opens the file.
  table->count();
  return table;
}

}  // namespace hone
