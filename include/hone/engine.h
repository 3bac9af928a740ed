#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hone/export.h"
#include "hone/model.h"
#include "hone/types.h"

namespace hone {

struct EngineOptions {
  /// "cpu" for the tuned kernels, or "reference" for the plain ones that they are tested against.
  std::string backend = "cpu";
  /// 0 means one for each core that the process may use. The answers do not depend on the number.
  int threads = 1;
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

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  /// The buffers of inputs()[position] and outputs()[position]. They are valid before the first run and stay at
  /// their addresses. A run leaves the inputs as they were.
  std::span<std::byte> input(std::size_t position);
  std::span<const std::byte> output(std::size_t position) const;

  void run();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
