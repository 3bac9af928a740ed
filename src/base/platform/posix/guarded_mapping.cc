#include "base/platform/posix/guarded_mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>

#include "base/check.h"

#if defined(__APPLE__)
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace hone {

/// What the signal handler knows of a mapping. Guards are used again, and never freed, so it needs no lock.
struct GuardedMapping::Guard {
  std::atomic<bool> is_taken = true;
  std::atomic<std::byte*> start = nullptr;
  std::atomic<std::size_t> size = 0;
  std::atomic<bool> is_spoilt = false;
  Guard* next = nullptr;
};

namespace {

using Guard = GuardedMapping::Guard;

std::atomic<Guard*> first_guard = nullptr;
struct sigaction earlier_bus_action {};

void on_bus_error(int number, siginfo_t* info, void* context) {
  const auto address = reinterpret_cast<std::uintptr_t>(info->si_addr);
  for (Guard* guard = first_guard; guard != nullptr && info->si_code == BUS_ADRERR; guard = guard->next) {
    std::byte* start = guard->start;
    if (start == nullptr || address - reinterpret_cast<std::uintptr_t>(start) >= guard->size) continue;
    guard->is_spoilt = true;
    if (::mmap(start, guard->size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) return;
  }
  if ((earlier_bus_action.sa_flags & SA_SIGINFO) != 0) return earlier_bus_action.sa_sigaction(number, info, context);
  ::sigaction(number, &earlier_bus_action, nullptr);
  std::ignore = std::raise(number);
}

struct BusHandler {
  BusHandler() {
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    ::sigaction(SIGBUS, &action, &earlier_bus_action);
  }
  BusHandler(const BusHandler&) = delete;
  BusHandler& operator=(const BusHandler&) = delete;
  /// The library may be unloaded.
  ~BusHandler() {
    struct sigaction present {};
    if (::sigaction(SIGBUS, nullptr, &present) == 0 && present.sa_sigaction == on_bus_error)
      ::sigaction(SIGBUS, &earlier_bus_action, nullptr);
  }
};

Guard* take_guard() {
  static const BusHandler handler;
  for (Guard* guard = first_guard; guard != nullptr; guard = guard->next) {
    if (!guard->is_taken.exchange(true)) return guard;
  }
  auto* guard = new Guard{.next = first_guard};
  while (!first_guard.compare_exchange_weak(guard->next, guard)) {
  }
  return guard;
}

std::chrono::nanoseconds since_epoch(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// A file's times move in ticks, so a second write within the tick of the first would not show.
void wait_for_next_tick(const timespec& written) {
  constexpr std::chrono::milliseconds kLongestTick{10};
  const auto age = std::chrono::system_clock::now().time_since_epoch() - since_epoch(written);
  if (age.count() >= 0 && age < kLongestTick) std::this_thread::sleep_for(kLongestTick - age);
}

}  // namespace

GuardedMapping::GuardedMapping(std::string path, int descriptor, const struct stat& status)
    : path_(std::move(path)),
      descriptor_(descriptor),
      status_(status),
      spots_(read_spots()),
      spots_checked_for_(since_epoch(status.st_ctim).count()) {
  wait_for_next_tick(status.st_ctim);
  const auto size = static_cast<std::size_t>(status.st_size);
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) fail("{}: cannot map: {}", path_, std::generic_category().message(errno));
  bytes_ = {static_cast<const std::byte*>(address), size};
  guard_ = take_guard();
  guard_->is_spoilt = false;
  guard_->size = size;
  guard_->start = static_cast<std::byte*>(address);
}

GuardedMapping::~GuardedMapping() {
  ::munmap(guard_->start.exchange(nullptr), bytes_.size());
  guard_->is_taken = false;
  ::close(descriptor_);
}

std::vector<std::uint64_t> GuardedMapping::read_spots() const {
  constexpr off_t kSpots = 64;
  std::vector<std::uint64_t> words(kSpots);
  for (off_t spot = 0; spot < kSpots; ++spot)
    std::ignore = ::pread(descriptor_, &words[spot], sizeof(words[0]), status_.st_size / kSpots * spot);
  return words;
}

bool GuardedMapping::has_changed() const {
  struct stat now {};
  // A daemon may have closed every descriptor.
  if (::fstat(descriptor_, &now) != 0 || now.st_ino != status_.st_ino || now.st_dev != status_.st_dev) return false;
  if (now.st_size != status_.st_size || since_epoch(now.st_mtim) != since_epoch(status_.st_mtim)) return true;
  // This time also moves with a new name or owner.
  const std::int64_t touched = since_epoch(now.st_ctim).count();
  if (touched == spots_checked_for_) return false;
  if (read_spots() != spots_) return true;
  spots_checked_for_ = touched;
  return false;
}

void GuardedMapping::check_unchanged() const {
  if (!guard_->is_spoilt && !has_changed()) return;
  guard_->is_spoilt = true;
  fail("{} was written to while it was in use; load it again. To replace a file that is in use, rename another over it",
       path_);
}

void release_file_pages(std::span<const std::byte> bytes) {
  // The system maps this much around any byte that is read, so less would soon be back.
  constexpr std::size_t kLeastBytes = 64 << 10;
  if (bytes.size() < kLeastBytes) return;
  const std::size_t lead =
      reinterpret_cast<std::uintptr_t>(bytes.data()) % static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  ::madvise(const_cast<std::byte*>(bytes.data() - lead), lead + bytes.size(), MADV_DONTNEED);
}

}  // namespace hone
