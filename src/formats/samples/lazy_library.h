#pragma once

#include <dlfcn.h>

#include <string_view>

#include "base/check.h"

namespace hone {

/// A decoder's library brings dozens of others, so only the commands that need it load it. It stays loaded.
class LazyLibrary {
 public:
  LazyLibrary(const char* file, std::string_view if_missing)
      : handle_(::dlopen(file, RTLD_NOW | RTLD_LOCAL)), if_missing_(if_missing) {}

  template <class Function>
  Function* function(const char* name) const {
    void* address = handle_ == nullptr ? nullptr : ::dlsym(handle_, name);
    require(address != nullptr, "{}, or give a .npy file", if_missing_);
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
  std::string_view if_missing_;
};

}  // namespace hone
