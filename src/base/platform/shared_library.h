#pragma once

#include <dlfcn.h>

#include <string>

namespace hone {

/// It stays loaded, since a driver may keep threads of its own.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& file)
      // NOLINTNEXTLINE(concurrency-mt-unsafe): the C library keeps the error for each thread.
      : handle_(::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)), failure_(handle_ == nullptr ? ::dlerror() : "") {}

  /// Why it could not be loaded; empty if it was.
  const std::string& failure() const { return failure_; }

  /// Null if there is none.
  template <class Function>
  Function* function(const char* name) const {
    return handle_ == nullptr ? nullptr : reinterpret_cast<Function*>(::dlsym(handle_, name));
  }

 private:
  void* handle_;
  std::string failure_;
};

}  // namespace hone
