#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace hone {

class MappedFile;

/// Read-only bytes that keep their owner alive: a vector, or a part of a mapped file. Copies share them.
class Bytes {
 public:
  /// Fewer are not worth making later.
  static constexpr std::size_t kLeastWaiting = 64 << 10;

  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::span<const std::byte> view) : owner_(std::move(owner)), view_(view) {}

  template <class T>
  explicit Bytes(std::vector<T> values) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    view_ = std::as_bytes(std::span(*owner));
    owner_ = std::move(owner);
  }

  explicit Bytes(const std::shared_ptr<const MappedFile>& file);

  static Bytes copy_of(std::span<const std::byte> view) {
    return Bytes(std::vector<std::byte>(view.begin(), view.end()));
  }

  /// The same bytes, at a multiple of `alignment`. If they are many and mapped, the copy waits until it is read.
  Bytes aligned(std::size_t alignment) const;
  /// How bytes follow from those that are stored: as they are, or as the transposes of equal matrices of floats.
  struct Order {
    /// Both are 0 if nothing is transposed.
    std::size_t rows;
    std::size_t columns;

    bool operator==(const Order&) const = default;
  };
  /// Mapped bytes in another order, which `make` gives once they are first read. Weights that are only packed then cost
  /// no second copy.
  static Bytes later(const Bytes& stored, Order order, std::function<Bytes()> make);
  /// What those two are made of, which may not be aligned, or else these bytes.
  std::pair<Bytes, Order> as_stored() const;
  /// The same bytes. If they have to be made, they last only as long as the result.
  Bytes for_a_moment() const;

  /// False only for a default-constructed object: zero bytes can be present.
  bool present() const { return owner_ != nullptr; }
  const std::byte* data() const { return view().data(); }
  std::size_t size() const { return view_.size(); }
  std::span<const std::byte> view() const { return later_ != nullptr ? make_view() : view_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), size()}; }
  Bytes slice(std::size_t offset, std::size_t size) const {
    Bytes part = *this;
    part.view_ = view().subspan(offset, size);
    part.mapping_ = later_ != nullptr ? nullptr : mapping_;
    part.later_ = nullptr;
    return part;
  }

  /// Says that they will not be read for a long time. Those of a mapped file then stop counting as this process's
  /// memory.
  void release_pages() const;

  /// Null unless they lie in a mapped file.
  const MappedFile* mapping() const { return mapping_; }
  /// Fails if they do, and it has been written to since.
  void check_unchanged() const;

  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data()), view_.size() / sizeof(T)};
  }

 private:
  struct Later;
  [[gnu::cold]] std::span<const std::byte> make_view() const;

  std::shared_ptr<const void> owner_;
  std::span<const std::byte> view_;
  const MappedFile* mapping_ = nullptr;
  /// If set, it is the owner, and the view is of what is stored.
  Later* later_ = nullptr;
};

}  // namespace hone
