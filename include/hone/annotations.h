#pragma once

#include <any>
#include <utility>
#include <vector>

namespace hone {

/// Facts that hang on a node or a tensor: at most one value of each C++ type. They are not written to files.
class Annotations {
 public:
  template <class T>
  void set(T value) {
    erase<T>();
    values_.emplace_back(std::move(value));
  }

  /// Null where no T is set.
  template <class T>
  const T* find() const {
    for (const std::any& value : values_) {
      if (const T* found = std::any_cast<T>(&value)) return found;
    }
    return nullptr;
  }

  template <class T>
  void erase() {
    std::erase_if(values_, [](const std::any& value) { return std::any_cast<T>(&value) != nullptr; });
  }

 private:
  std::vector<std::any> values_;
};

}  // namespace hone
