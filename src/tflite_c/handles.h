// What the handles of tflite_c.h are.
#pragma once

#include <atomic>
#include <map>
#include <optional>

#include "hone/engine.h"
#include "hone/tflite_c.h"

namespace hone::tflite_c {

struct Reporter {
  TfLiteErrorReporter function = nullptr;
  void* user_data = nullptr;

  void report(const char* message) const noexcept;

  /// No exception leaves the interface.
  template <class Function>
  TfLiteStatus attempt(const Function& work) const noexcept try {
    work();
    return kTfLiteOk;
  } catch (const Cancelled&) {
    return kTfLiteCancelled;
  } catch (const std::exception& error) {
    report(error.what());
    return kTfLiteError;
  }
};

/// A graph with its engine. As in TFLite, the interpreter and the signatures of a graph share its tensors.
class Subgraph {
 public:
  Subgraph(TfLiteInterpreter& owner, const SignatureInfo& entry);
  Subgraph(const Subgraph&) = delete;
  Subgraph& operator=(const Subgraph&) = delete;

  const Reporter& reporter() const;
  /// Null if there is no such index.
  TfLiteTensor* tensor(int index);
  /// Empty where it has no memory.
  std::span<const std::byte> data(const TfLiteTensor& tensor);
  bool is_allocated() const { return is_allocated_; }
  bool is_input(int index) const;

  void resize(int index, const int* sizes, int rank);
  void allocate();
  void run();
  void reset();
  void cancel();

 private:
  void follow_outputs();

  TfLiteInterpreter& owner_;
  SignatureInfo entry_;
  std::vector<TfLiteTensor> tensors_;
  std::optional<Engine> engine_;
  /// For other threads, once it is made.
  std::atomic<Engine*> to_cancel_ = nullptr;
  bool is_allocated_ = false;
};

/// The threads that it asks for; nothing for a delegate that this library did not make.
std::optional<int> xnnpack_threads(const TfLiteDelegate* delegate);

}  // namespace hone::tflite_c

struct TfLiteModel {
  hone::Model model;
};

struct TfLiteInterpreterOptions {
  int threads = 1;
  std::optional<int> threads_of_delegate;
  bool can_cancel = false;
  hone::tflite_c::Reporter reporter;
  /// What was asked for, and is not used.
  std::vector<std::string> unused;
};

struct TfLiteTensor {
  hone::tflite_c::Subgraph* graph;
  hone::TensorInfo info;
};

struct TfLiteInterpreter {
  hone::Model model;
  TfLiteInterpreterOptions options;
  std::vector<hone::SignatureInfo> signatures;
  std::vector<int> inputs;
  std::vector<int> outputs;
  /// The first engine, whose resource variables all share.
  const hone::Engine* first_engine = nullptr;
  /// TFLite's functions hand out tensors to write to from a constant interpreter.
  mutable std::map<int, hone::tflite_c::Subgraph> graphs;

  hone::tflite_c::Subgraph& main() const { return graphs.at(0); }
};
