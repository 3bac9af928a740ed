#include "backends/backends.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/text.h"

namespace hone {

const Backend& find_backend(std::string_view name) {
  if (name == "cpu") return cpu_backend();
  if (name == "reference") return reference_backend();
  fail("there is no backend {}; there are 'cpu' and 'reference'", quote(name));
}

Session open_session(const Module& module, const EngineOptions& options) {
  Session session = Session::of(module, find_backend(options.backend), options.threads);
  session.custom_operators = options.custom_operators;
  session.may_round = options.precision == Precision::kFast;
  return session;
}

}  // namespace hone
