// Takes down a part's launches and the buffers between them, and then makes steps of them.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "backends/opencl/device.h"
#include "backends/opencl/programs.h"
#include "ops/layout/window.h"
#include "runtime/backend.h"

namespace hone::opencl {

/// The elements after the end of each buffer that a kernel may read: more than the widest panel of weights.
inline constexpr std::int64_t kSpareElements = 128;

/// How a buffer holds its elements. A BOOL is a byte only on its way from and to the host; kernels see 0.0 and 1.0.
enum class Format { kFloat, kHalf, kByte };

/// How the kernels are cut to the device.
struct Style {
  /// One output for each work-item.
  bool is_plain = false;
  /// Small tiles, for many work-items with few registers each.
  bool is_gpu = false;
  bool stores_halves = false;
  bool multiplies_halves = false;
  int lanes = 1;
};

struct Buffer {
  int index = -1;
};

using Argument = std::variant<Buffer, int, float, std::array<int, 4>, std::array<int, 8>, std::array<float, 4>>;

inline Argument argument_of(const WindowAxis& axis) {
  return std::array<int, 8>{axis.input, axis.output, axis.taps, axis.stride, axis.dilation, axis.padding};
}

struct Launch {
  std::string kernel;
  Format format = Format::kFloat;
  int lanes = 1;
  Macros macros;
  std::string prelude;
  /// Columns, rows and layers. The first two are also the kernel's first arguments.
  std::array<std::int64_t, 3> items = {1, 1, 1};
  std::vector<Argument> arguments;
};

/// A constant that is the same at any shape of the model's inputs, so that its copy on the device can be shared.
bool is_weight(const Tensor& tensor);

class Recorder {
 public:
  Recorder(const Part& part, const Device& device, const Style& style);

  const Style& style() const { return style_; }

  /// The launches that follow stand for these nodes.
  void begin(std::vector<NodeId> nodes) { nodes_ = std::move(nodes); }
  void launch(Launch launch);

  /// Uploads or converts the tensor if it is not yet there in that format.
  Buffer read(const NodeView& node, int input, Format format);
  Buffer write(TensorId tensor, Format format);
  /// `output` is the same buffer as the node's input 0, under another shape.
  void alias(const NodeView& node);
  /// The format in which it was written.
  Format format_of(TensorId tensor) const;

  Buffer temporary(std::int64_t elements, Format format);
  Buffer constant(std::span<const float> values, Format format);
  Buffer table(std::vector<int> values);
  /// A constant input in the layout that `pack` gives it, and which `layout` names.
  Buffer packed(const NodeView& node, int input, std::string_view layout, Format format,
                const std::function<std::vector<float>()>& pack);

  std::vector<Step> finish();

 private:
  struct Storage {
    std::size_t bytes = 0;
    /// Set from the start for a constant.
    Shared<cl_mem> memory;
    /// The first and the last of `calls_` that need it.
    int first = -1;
    int last = -1;
  };
  /// A tensor in each format that was asked for.
  struct Copies {
    Format written = Format::kFloat;
    std::array<Buffer, 3> buffers;
  };
  /// A launch, or a reshape if it names no kernel.
  struct Call {
    std::vector<NodeId> nodes;
    Launch launch;
  };
  struct Transfer {
    TensorId tensor;
    Buffer buffer;
  };

  Buffer add(Storage storage);
  Buffer in_format(TensorId tensor, Format format);
  Shared<cl_mem> upload(std::vector<float> values, Format format) const;
  std::vector<Transfer> prepare_downloads();
  void allocate(cl_command_queue queue);
  Shared<cl_kernel> bind(const Launch& launch, const std::string& source) const;
  Step transfer_step(const std::vector<Transfer>& transfers, bool is_upload,
                     const Shared<cl_command_queue>& queue) const;

  const Part& part_;
  const Device& device_;
  Style style_;
  std::vector<NodeId> nodes_;
  std::vector<Storage> storage_;
  /// By tensor, the one that it is a reshape of, or itself.
  std::vector<TensorId> owners_;
  std::map<TensorId, Copies> copies_;
  std::vector<Transfer> uploads_;
  std::vector<Call> calls_;
};

}  // namespace hone::opencl
