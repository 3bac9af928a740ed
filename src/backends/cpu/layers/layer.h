// A layer computes any band of its output: a range of rows, and of channels. It knows nothing of threads, or of
// where its input and output lie beyond the Rows that it is given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "backends/cpu/layers/epilogue.h"
#include "backends/cpu/ukernels/kernel_table.h"
#include "base/arithmetic.h"
#include "base/platform/pages.h"
#include "graph/topology.h"
#include "ops/layout/window.h"
#include "runtime/weight_cache.h"

namespace hone::cpu {

/// One image, or a ring that holds the last `ring` of its rows.
template <class Byte>
struct Rows {
  Byte* data;
  std::ptrdiff_t pixel_stride;
  std::ptrdiff_t row_stride;
  int ring;

  Byte* row(int y) const { return data + (y < ring ? y : y % ring) * row_stride; }
};

/// The sizes of one image, and how many there are.
struct Frame {
  int images;
  int height;
  int width;
  int channels;
  int element_bytes;

  static Frame of_image(const Tensor& nhwc) {
    return {nhwc.shape[0], nhwc.shape[1], nhwc.shape[2], nhwc.shape[3], static_cast<int>(element_size(nhwc.type))};
  }

  bool operator==(const Frame&) const = default;

  std::ptrdiff_t pixel_bytes() const { return std::ptrdiff_t{channels} * element_bytes; }
  std::ptrdiff_t row_bytes() const { return pixel_bytes() * width; }

  template <class Byte>
  Rows<Byte> dense_rows(Byte* tensor, int image) const {
    return {tensor + row_bytes() * height * image, pixel_bytes(), row_bytes(), height};
  }
};

struct Band {
  Rows<const std::byte> input;
  /// Its rows in `rows` follow one another.
  Rows<std::byte> output;
  int image;
  Interval rows;
  Interval channels;
  const Epilogue& epilogue;
  const Operands& operands;
  std::byte* scratch;

  /// Where the pixels from row `y` on start, at a channel.
  Target target(const Frame& frame, int y, int channel) const {
    return {output.row(y) + std::ptrdiff_t{channel} * frame.element_bytes, output.pixel_stride};
  }

  /// Applies the epilogue to rows that have just been written.
  void finish(const Frame& frame, Interval done) const {
    const Target block = target(frame, done.begin, channels.begin);
    apply_epilogue(frame, done, {block.data, block.stride});
  }

  void apply_epilogue(const Frame& frame, Interval done, Source source) const {
    epilogue.run(
        operands, source, target(frame, done.begin, channels.begin),
        {image, (std::int64_t{image} * frame.height + done.begin) * frame.width, done.size() * frame.width, channels});
  }
};

struct Layer {
  std::string kernel;
  Frame input;
  Frame output;
  /// Which input rows each output row needs, if a band reads no others and may start at any row.
  std::optional<WindowAxis> rows;
  /// Whether its output pixels may lie further apart than their channels take.
  bool takes_strided_output = false;
  /// Bands start at multiples of this many rows, and are slower for each row if they have fewer than `least_rows`.
  int row_step = 1;
  int least_rows = 1;
  /// A rough cost of the whole output, in vector operations.
  std::int64_t cost = 0;
  /// What each band reads, however small it is.
  std::int64_t weight_bytes = 0;
  /// Bands may start at any multiple of this many channels; 0 if they must span all.
  int channel_step = 0;
  /// Whether threads should share out channels rather than rows, since the weights outweigh the input.
  bool prefers_channel_split = false;
  std::size_t scratch_bytes = 0;
  std::function<void(const Band&)> run;
};

/// What a layer is made with.
struct Toolkit {
  const KernelTable& kernels;
  WeightCache& weights;
  const Uses& uses;
  /// Whether float products may round their operands to 16 bits.
  bool may_round = false;
  /// Whether inputs are open beyond the batch, so that rows will come in many numbers.
  bool has_open_sizes = false;
  /// Whether most weights of the graph's products meet inputs that are rounded to 8 bits.
  bool rounds_to_bytes = false;
  /// Tells apart the layers that are made of one node.
  std::int64_t part = 0;

  /// What `make` gives, which follows from the node's constants and `form` alone. Only the first call makes it.
  template <class Make, class Made = std::invoke_result_t<Make>>
  const Made& once(const NodeView& node, const char* name, std::int64_t form, const Make& make) const {
    const auto share = [&] { return std::shared_ptr<void>(std::make_shared<Made>(make())); };
    return *static_cast<const Made*>(weights.share(key(node, name, form), std::cref(share)).get());
  }

  /// The node's weights in a layout, which `fill` makes of the data of its input 1 if they are not cached.
  const std::byte* pack(const NodeView& node, const char* layout, std::int64_t form, std::size_t size,
                        const std::function<void(const std::byte* values, std::byte* target)>& fill) const {
    const auto pack_weights = [&](std::byte* target) {
      const Bytes values = data_of(node.input(1));
      fill(values.data(), target);
      values.release_pages();
    };
    return weights.get(key(node, layout, form), size, std::cref(pack_weights));
  }

  WeightCache::Key key(const NodeView& node, const char* name, std::int64_t form) const {
    return {*node.node().annotations.find<Origin>(), kernels.name, name, form, part};
  }
};

/// One of `parts` nearly equal pieces of a range.
inline Interval share(Interval whole, int part, int parts) {
  const auto cut = [&](std::int64_t index) { return whole.begin + static_cast<int>(whole.size() * index / parts); };
  return {cut(part), cut(part + 1)};
}

inline RowWindow row_window(const WindowAxis& x) {
  return {x.input, x.output, x.taps, x.stride, x.dilation, x.padding};
}

/// Hands out aligned parts of a layer's scratch memory.
class ScratchLayout {
 public:
  /// The offset of the part.
  std::size_t add(std::int64_t bytes) {
    return std::exchange(size_, addressable(size_ + round_up(addressable(bytes), kBufferAlignment)));
  }
  std::size_t size() const { return size_; }

 private:
  std::size_t size_ = 0;
};

}  // namespace hone::cpu
