#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/custom_operator.h"
#include "hone/export.h"
#include "hone/model.h"
#include "hone/placement.h"
#include "hone/types.h"

namespace hone {

class Engine;

enum class Precision {
  kExact,
  /// Floats may be rounded to 16 bits where that is faster: bfloat16 products on a processor, float16 on a GPU.
  /// Integer arithmetic stays exact.
  kFast,
};

struct EngineOptions {
  /// Backends in order of preference, with commas between: "opencl,cpu". Each is "cpu" for the tuned kernels,
  /// "reference" for the plain ones that they are tested against, "opencl", or the name or path of a plug-in.
  std::string backend = "cpu";
  /// 0 means one for each core that the process may use. The answers do not depend on the number.
  int threads = 1;
  /// The key of the signature to run, whose names and order the inputs and outputs then have. If it is empty, the
  /// model's first graph runs.
  std::string signature;
  /// One for each input; if there are none, the model's.
  std::vector<Shape> input_shapes;
  /// The names of inner tensors, which follow the model's own outputs.
  std::vector<std::string> extra_outputs;
  /// Makes every tensor readable through Engine::tensor(), at a cost in speed and memory.
  bool keep_all_tensors = false;
  std::vector<CustomOperator> custom_operators;
  /// An engine of the same model, whose resource variables this one shares. The two must not run at once.
  const Engine* shares_variables_with = nullptr;
  Precision precision = Precision::kExact;
  /// A pinned node runs on that backend or is an error; an excluded one is not offered to it.
  std::vector<NodeRule> pins;
  std::vector<NodeRule> exclusions;
  /// Hears of a backend that is missing or has failed, while later ones do its work. By default, standard error does.
  std::function<void(const std::string&)> on_warning;
  /// Outputs that are inputs of the next run, such as a key-value cache. After a run each such input has its output's
  /// shape and values. What the model only appends to or writes into is not copied.
  std::vector<StatePair> state;
  /// Where packed weights are kept from one process to the next, so that loading only maps them. A file that is stale
  /// or damaged is made anew. The first engine of a model decides.
  std::filesystem::path cache_folder;
};

/// What a run throws when Engine::cancel() has ended it.
class HONE_API Cancelled : public Error {
 public:
  using Error::Error;
};

/// Runs a model. An engine serves one thread at a time; engines of one model share its packed weights.
class HONE_API Engine {
 public:
  explicit Engine(const Model& model, const EngineOptions& options = {});
  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// With the present shapes.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// The position of the first input, or output, of that name.
  std::size_t find_input(std::string_view name) const;
  std::size_t find_output(std::string_view name) const;

  /// The buffers of inputs()[position] and outputs()[position]. They are valid before the first run, and stay at their
  /// addresses until a resize or a bind, except for an output whose size depends on data. A run leaves the inputs as
  /// they were, but for state.
  std::span<std::byte> input(std::size_t position);
  std::span<const std::byte> output(std::size_t position) const;

  /// Makes the caller's memory the buffer, until a resize. It must have the tensor's size, be aligned for its type,
  /// overlap no other buffer, and outlive the runs.
  void bind_input(std::size_t position, std::span<std::byte> memory);
  void bind_output(std::size_t position, std::span<std::byte> memory);

  /// Any tensor of the graph that runs, by its index in the file, with its present shape.
  TensorInfo tensor_info(std::int32_t index) const;
  /// The bytes of an input, an output, a constant or a variable tensor; with keep_all_tensors, of any.
  std::span<const std::byte> tensor(std::int32_t index) const;

  /// Gives each input a new shape. All buffers are then new, and variable tensors zero; state whose shape stays
  /// keeps its values. If the model does not take the shapes, the engine stays as it was.
  void resize(const std::vector<Shape>& input_shapes);

  /// The nodes that run, in order, each with its backend. Those that were folded away are not among them; those of
  /// called graphs, and those whose sizes depend on data, only once a run has prepared them.
  std::vector<NodePlacement> placement() const;

  void run();
  /// Forgets the state that runs have left: variable tensors, resource variables, and the inputs that are state, which
  /// get their first shapes back.
  void reset();
  /// Ends the run that is under way, if there is one. Any thread may call it.
  void cancel() noexcept;

 private:
  friend struct EngineAccess;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
