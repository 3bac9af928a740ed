// What the files of hone._native share.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/interruption.h"

namespace nb = nanobind;

namespace hone {

/// Names and paths come from files, and need not be UTF-8.
inline nb::str decode(std::string_view text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

inline void raise_pending_signal() {
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Lets other threads run, and Ctrl-C end the work. Only the main thread handles signals, and any other would be
/// killed if it asked for the GIL while Python exits.
class Interruptible {
 public:
  static inline std::uintptr_t main_thread = 0;

  Interruptible() {
    if (PyThread_get_thread_ident() == main_thread) check_.emplace(raise_pending_signal);
  }

 private:
  nb::gil_scoped_release released_;
  std::optional<InterruptionCheck> check_;
};

void bind_commands(nb::module_& scope);
void bind_language_models(nb::module_& scope);
void bind_onnx(nb::module_& scope);

}  // namespace hone
