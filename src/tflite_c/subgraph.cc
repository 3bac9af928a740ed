#include <algorithm>
#include <cstdio>

#include "base/check.h"
#include "base/text.h"
#include "graph/shape.h"
#include "tflite_c/handles.h"

namespace hone::tflite_c {
namespace {

// NOLINTNEXTLINE(*-variadic-functions): a reporter takes a va_list.
void call_reporter(const Reporter& reporter, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  reporter.function(reporter.user_data, format, arguments);
  va_end(arguments);
}

}  // namespace

void Reporter::report(const char* message) const noexcept {
  if (function != nullptr) return call_reporter(*this, "%s", message);
  std::fprintf(stderr, "ERROR: %s\n", message);  // NOLINT(*-use-std-print): memory may have run out.
}

Subgraph::Subgraph(TfLiteInterpreter& owner, const SignatureInfo& entry) : owner_(owner), entry_(entry) {
  for (TensorInfo& info : owner.model.tensors(entry.graph)) tensors_.push_back({this, std::move(info)});
}

const Reporter& Subgraph::reporter() const { return owner_.options.reporter; }

TfLiteTensor* Subgraph::tensor(int index) {
  return index >= 0 && index < std::ssize(tensors_) ? &tensors_[index] : nullptr;
}

bool Subgraph::is_input(int index) const { return std::ranges::count(entry_.inputs, index, &TensorInfo::index) > 0; }

std::span<const std::byte> Subgraph::data(const TfLiteTensor& tensor) try {
  return is_allocated_ ? engine_->tensor(tensor.info.index) : std::span<const std::byte>();
} catch (const Error&) {
  return {};
}

void Subgraph::resize(int index, const int* sizes, int rank) {
  require(is_input(index), "there is no such input");
  require(rank >= 0 && rank <= kMaxRank && (sizes != nullptr || rank == 0), "a shape has 0 to {} sizes", kMaxRank);
  const Shape shape(sizes, sizes + rank);
  TensorInfo& input = tensors_[index].info;
  require(std::ranges::all_of(shape, [](int size) { return size >= 0; }), "input {} cannot have the shape {}",
          quote(input.name), to_string(shape));
  element_count(shape);
  is_allocated_ = is_allocated_ && shape == input.shape;
  input.shape = shape;
}

void Subgraph::allocate() {
  if (is_allocated_) return;
  std::vector<Shape> shapes;
  for (const TensorInfo& input : entry_.inputs) shapes.push_back(tensors_[input.index].info.shape);
  if (engine_) {
    engine_->resize(shapes);
  } else {
    const TfLiteInterpreterOptions& options = owner_.options;
    engine_.emplace(owner_.model, EngineOptions{.threads = options.threads_of_delegate.value_or(options.threads),
                                                .signature = entry_.key,
                                                .input_shapes = shapes,
                                                .shares_variables_with = owner_.first_engine});
    to_cancel_ = &*engine_;
    if (owner_.first_engine == nullptr) owner_.first_engine = &*engine_;
  }
  is_allocated_ = true;
  follow_outputs();
}

void Subgraph::run() {
  require(is_allocated_, "the tensors have no memory yet: allocate them first");
  engine_->run();
  follow_outputs();
}

void Subgraph::follow_outputs() {
  for (const TensorInfo& output : engine_->outputs()) tensors_[output.index].info.shape = output.shape;
}

void Subgraph::reset() {
  if (engine_) engine_->reset();
}

void Subgraph::cancel() {
  require(owner_.options.can_cancel, "the options do not enable cancellation");
  if (Engine* engine = to_cancel_) engine->cancel();
}

}  // namespace hone::tflite_c
