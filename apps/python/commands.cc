// The commands, run on words. hone/commands.py makes those of its keywords.

#include "commands.h"

#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "tools/commands/stage.h"
#include "tools/text/listener.h"

namespace hone {
namespace {

class Listening {
 public:
  explicit Listening(const tools::Host& host) : outer_(std::exchange(tools::listener, &host)) {}
  Listening(const Listening&) = delete;
  Listening& operator=(const Listening&) = delete;
  ~Listening() { tools::listener = outer_; }

 private:
  const tools::Host* outer_;
};

void run_words(const std::vector<nb::bytes>& given, const nb::callable& print, const nb::callable& warn,
               nb::handle progress) {
  std::vector<std::string> words = {"hone"};
  for (const nb::bytes& word : given) words.emplace_back(word.c_str(), word.size());
  const auto pass_to = [](const nb::callable& function) {
    return [&function](std::string_view text) {
      const nb::gil_scoped_acquire held;
      function(decode(text));
    };
  };
  const auto pass_progress = [&](std::string_view step, std::int64_t done, std::int64_t total) {
    raise_pending_signal();
    const nb::gil_scoped_acquire held;
    if (!progress.is_none()) progress(decode(step), done, total);
  };
  const tools::Host host{pass_to(warn), pass_to(print), pass_progress};
  const Listening listening(host);
  const Interruptible interruptible;
  tools::run_command(std::move(words));
}

void translate_input_error(const std::exception_ptr& raised, void* /*payload*/) {
  try {
    std::rethrow_exception(raised);
  } catch (const tools::UnreadableInput& error) {
    PyErr_SetObject(PyExc_ValueError, decode(error.what()).ptr());
  } catch (const tools::UsageError& error) {
    PyErr_SetObject(PyExc_ValueError, decode(error.what()).ptr());
  }
}

}  // namespace

tools::Host tools::command_host() { return listener != nullptr ? *listener : Host(); }

void bind_commands(nb::module_& scope) {
  nb::register_exception_translator(translate_input_error);
  scope.def("run_command", run_words, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace hone
