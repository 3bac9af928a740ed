// What the C interfaces of the runtime and of the text library share.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "hone/hone.h"
#include "hone/language_model.h"

struct HoneModel {
  hone::Model model;
};
struct HoneLanguageModel {
  hone::LanguageModel model;
};

namespace hone {

/// Keeps the message for hone_last_error(), and returns the status.
HONE_API HoneStatus record_failure(HoneStatus status, const char* message) noexcept;

/// `needed` are the call's pointers that must not be null.
template <class Body>
HoneStatus guarded(std::initializer_list<bool> needed, const Body& body) noexcept {
  if (std::find(needed.begin(), needed.end(), false) != needed.end())
    return record_failure(HONE_ERROR, "an argument is NULL");
  try {
    body();
    return HONE_OK;
  } catch (const Cancelled& error) {
    return record_failure(HONE_CANCELLED, error.what());
  } catch (const std::bad_alloc&) {
    return record_failure(HONE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return record_failure(HONE_ERROR, error.what());
  } catch (...) {
    return record_failure(HONE_ERROR, "a custom operator threw an exception");
  }
}

}  // namespace hone
