// The options of an interpreter, and the delegate that stands for XNNPACK.

#include <algorithm>
#include <list>
#include <mutex>

#include "runtime/thread_pool.h"
#include "tflite_c/handles.h"

struct TfLiteDelegate {
  int threads;
};

namespace hone::tflite_c {
namespace {

/// Others' delegates have another layout, so only its address can tell one of these.
std::mutex delegates_lock;
std::list<TfLiteDelegate> delegates;

/// TFLite takes 0 and -1 for one thread.
int thread_count(int asked) { return std::clamp(asked, 1, kMaxThreads); }

void note_unused(TfLiteInterpreterOptions* options, const char* what) {
  options->reporter.attempt([&] { options->unused.emplace_back(what); });
}

}  // namespace

std::optional<int> xnnpack_threads(const TfLiteDelegate* delegate) {
  const std::scoped_lock held(delegates_lock);
  const bool is_own = std::ranges::any_of(delegates, [&](const TfLiteDelegate& own) { return &own == delegate; });
  return is_own ? std::optional(delegate->threads) : std::nullopt;
}

}  // namespace hone::tflite_c

using namespace hone::tflite_c;

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate() { return new (std::nothrow) TfLiteInterpreterOptions; }

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* options) {
  TfLiteInterpreterOptions* copy = nullptr;
  options->reporter.attempt([&] { copy = new TfLiteInterpreterOptions(*options); });
  return copy;
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options) { delete options; }

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t threads) {
  options->threads = thread_count(threads);
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options, TfLiteErrorReporter reporter,
                                              void* user_data) {
  options->reporter = {reporter, user_data};
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options, bool enable) {
  options->can_cancel = enable;
  return kTfLiteOk;
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options, TfLiteDelegate* delegate) {
  const std::optional<int> threads = xnnpack_threads(delegate);
  if (!threads) return note_unused(options, "a delegate");
  // Many programs leave the delegate at its default, and mean the interpreter's number.
  if (*threads > 1) options->threads_of_delegate = threads;
}

void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* options, bool enable) {
  if (enable) note_unused(options, "NNAPI");
}

// No delegate runs, so none can fail.
void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions* /*options*/, bool /*enable*/) {}

void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options, int /*op*/,
                                          const TfLiteRegistration* /*kernel*/, int32_t /*min_version*/,
                                          int32_t /*max_version*/) {
  note_unused(options, "the application's kernel of a builtin operator");
}

void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options, const char* /*name*/,
                                         const TfLiteRegistration* /*kernel*/, int32_t /*min_version*/,
                                         int32_t /*max_version*/) {
  note_unused(options, "the application's kernel of a custom operator");
}

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault() { return {}; }

TfLiteDelegate* TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions* options) {
  TfLiteDelegate* delegate = nullptr;
  Reporter().attempt([&] {
    const std::scoped_lock held(delegates_lock);
    delegates.push_back({thread_count(options != nullptr ? options->num_threads : 1)});
    delegate = &delegates.back();
  });
  return delegate;
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate) {
  const std::scoped_lock held(delegates_lock);
  delegates.remove_if([&](const TfLiteDelegate& own) { return &own == delegate; });
}
