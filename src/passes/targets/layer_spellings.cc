// A layer with weights as another.

#include <algorithm>

#include "ops/layout/window.h"
#include "ops/reference/coded_matrix.h"
#include "ops/reference/matrix_product.h"
#include "passes/builder/functions.h"
#include "passes/targets/spellings.h"

namespace hone {
namespace {

using namespace build;  // NOLINT(*-using-namespace): the file is formulas.
using enum DataType;

const std::optional<LinearLayout>& layout_of(const Site& site) { return find_operator(site.node.node())->linear; }

/// Moves the integers of a constant whose scales, if it has several, stay with the axis `scaled`.
Term moved(const Term& weights, int scaled, const std::function<Term(const Term&)>& move) {
  Quantization quantization = weights.tensor().quantization;
  quantization.axis = quantization.scales.size() > 1 ? scaled : 0;
  const Term result = move(relabel(weights, {}));
  require(result.is_constant() || !weights.is_constant(), "its weights are too large to move");
  return relabel(result, quantization);
}

Term zero_bias(const Site& site) {
  const LinearLayout layout = linear_layout(site.node);
  const Tensor& data = site[layout.data].tensor();
  const Tensor& weights = site[layout.weights].tensor();
  Tensor bias{.type = is_float(data.type)   ? data.type
                      : data.type == kInt16 ? kInt64
                                            : kInt32,
              .shape = {weights.shape[layout.channel_axis]}};
  for (const float scale : data.is_quantized() ? weights.quantization.scales : std::vector<float>())
    bias.quantization.scales.push_back(scale * data.scale());
  bias.quantization.zero_points.resize(bias.quantization.scales.size());
  bias.data = Bytes(std::vector<std::byte>(bias.byte_size()));
  return site.out.constant(std::move(bias));
}

Term bias_of(const Site& site) {
  const int index = linear_layout(site.node).bias;
  return site.node.has_input(index) ? site[index] : zero_bias(site);
}

Term convolve(const Site& site, const Term& x, const Term& weights, const Term& bias) {
  const Options options =
      same_activation(site.node).set(opt::padding, Padding::kValid).set(opt::stride_h, 1).set(opt::stride_w, 1);
  return site.out.emit({.op = Op::CONV_2D, .options = options}, {x, weights, bias},
                       {{site.node.output().type, {}, site.node.output().quantization}})[0];
}

/// Real zeros, whatever the zero point.
Term pad_axis(const Term& x, int axis, std::int64_t before, std::int64_t after) {
  Ints cells(std::size_t{2} * x.rank());
  cells[std::size_t{2} * axis] = before;
  cells[std::size_t{2} * axis + 1] = after;
  return before == 0 && after == 0 ? x
                                   : x.emitter().apply(Op::PAD, {x, reshape(x.emitter().ints(cells), Shape{-1, 2})});
}

/// The input, with zeros between its pixels, under the filter turned round.
Term transposed_as_convolution(const Site& site) {
  const Shape& output = site.node.output().shape;
  require(site.node.output().has_fixed_shape(), "its sizes must be fixed");
  Term x = site[2];
  for (const int axis : {1, 2}) {
    const int stride = site.node.option(axis == 1 ? opt::stride_h : opt::stride_w);
    const WindowAxis forward =
        WindowAxis::slide(output[axis], site[1].size(axis), stride, 1, site.node.option(opt::padding));
    Shape spread = x.shape();
    const Shape rows = {to_size(element_count(spread, 0, axis + 1)), 1, to_size(element_count(spread, axis + 1, 4))};
    spread[axis] *= stride;
    if (stride > 1) x = reshape(pad_axis(reshape(x, rows), 1, 0, stride - 1), spread);
    const std::int64_t before = forward.taps - 1 - forward.padding;
    const std::int64_t after = output[axis] + forward.taps - 1 - before - spread[axis];
    x = slice(pad_axis(x, axis, before, std::max<std::int64_t>(after, 0)), axis, 0, output[axis] + forward.taps - 1);
  }
  return convolve(site, x, moved(site[1], 0, [](const Term& taps) { return reverse(reverse(taps, 1), 2); }),
                  bias_of(site));
}

/// A part of the first axis, with its own scales.
Term rows_of(const Term& x, std::int64_t first, std::int64_t last) {
  Quantization quantization = x.tensor().quantization;
  if (quantization.scales.size() > 1) {
    quantization.scales = {quantization.scales.begin() + first, quantization.scales.begin() + last};
    quantization.zero_points.resize(quantization.scales.size());
  }
  return relabel(slice(relabel(x, {}), 0, first, last), quantization);
}

}  // namespace

Terms with_one_scale(const Site& site) {
  if (site.op() != Op::FULLY_CONNECTED || site[1].tensor().quantization.scales.size() < 2) return {};
  Terms inputs = site.inputs;
  for (Term& input : std::span(inputs).subspan(1)) {
    if (!input || !input.tensor().is_quantized()) continue;
    const Quantization& all = input.tensor().quantization;
    if (!input.is_constant() || std::ranges::min(all.scales) != std::ranges::max(all.scales) ||
        std::ranges::min(all.zero_points) != std::ranges::max(all.zero_points))
      return {};
    input = relabel(input, {{all.scales[0]}, {all.zero_points[0]}});
  }
  return site.again(inputs);
}

Terms with_bias(const Site& site) {
  if (!layout_of(site)) return {};
  const int index = layout_of(site)->bias;
  Terms inputs = site.inputs;
  inputs.resize(index + 1);
  const bool is_narrow = inputs[index] && inputs[index].type() == kInt32 && site.node.output().type == kInt16;
  if (inputs[index] && !is_narrow) return {};
  inputs[index] = is_narrow ? relabel(cast(site[index], kInt64), site[index].tensor().quantization) : zero_bias(site);
  return site.again(inputs, Options(site.node.node().options).set(opt::quantized_bias_type, kFloat32));
}

Terms with_plain_weights(const Site& site) {
  if (site.node.input_count() < 2 || !site[1] || !site[1].is_constant() || is_blockwise(site[1].tensor())) return {};
  const Tensor& weights = site.node.input(1);
  Terms inputs = site.inputs;
  if (weights.sparsity) {
    inputs[1] = site.out.emit({.op = Op::DENSIFY}, {site[1]}, {{weights.type, {}, weights.quantization}})[0];
  } else if (weights.type == kInt4) {
    inputs[1] = relabel(cast(cast(site[1], kFloat32), kInt8), weights.quantization);
  } else {
    return {};
  }
  return site.again(inputs);
}

Terms without_activation(const Site& site) {
  if (!has_activation(site.node) || site.node.output().is_quantized()) return {};
  const Term plain =
      site.again(site.inputs, Options(site.node.node().options).set(opt::activation, Activation::kNone))[0];
  const Activation activation = site.node.option(opt::activation);
  if (activation == Activation::kRelu) return {clamp(plain, 0, HUGE_VAL)};
  if (activation == Activation::kRelu6) return {clamp(plain, 0, 6)};
  return {activation == Activation::kReluN1To1 ? clamp(plain, -1, 1) : Term()};
}

Terms on_a_matrix(const Site& site) {
  if (site.op() != Op::FULLY_CONNECTED || (site[0].rank() == 2 && site[0].size(1) == site[1].size(1))) return {};
  Terms inputs = site.inputs;
  inputs[0] = reshape(site[0], Shape{-1, site[1].size(1)});
  const Tensor& output = site.node.output();
  return {site.shaped(site.again(inputs, Options(site.node.node().options).set(opt::keep_num_dims, false),
                                 {{output.type, {}, output.quantization}})[0])};
}

Terms without_left_adjoint(const Site& site) {
  if (site.op() != Op::BATCH_MATMUL || !site.node.option(opt::adjoint_left)) return {};
  return site.again({move_axis(site[0], -1, -2), site[1]},
                    Options(site.node.node().options).set(opt::adjoint_left, false));
}

Terms as_convolution(const Site& site) {
  if (site.op() == Op::TRANSPOSE_CONV) return {transposed_as_convolution(site)};
  // A hybrid convolution has one range for all rows.
  if (site.op() != Op::FULLY_CONNECTED || !site[0].tensor().is_quantized() || site[1].type() != kInt8) return {};
  const Shape shape = site[1].shape();
  const Term filters = moved(site[1], 0, [&](const Term& rows) {
    return reshape(rows, Shape{shape[0], 1, 1, shape[1]});
  });
  const Term y = convolve(site, reshape(site[0], Shape{1, -1, 1, shape[1]}), filters, bias_of(site));
  if (!site.node.option(opt::keep_num_dims)) return {reshape(y, Shape{-1, shape[0]})};
  return {reshape(y, concat({shape_vector(site[0], 0, site[0].rank() - 1), site.out.ints({shape[0]})}, 0))};
}

Terms by_groups(const Site& site) {
  if (site.op() != Op::CONV_2D || site[0].size(3) <= site[1].size(3)) return {};
  const int groups = site[0].size(3) / site[1].size(3);
  const std::int64_t width = site[1].size(0) / groups;
  const Term bias = bias_of(site);
  const Tensor& output = site.node.output();
  Terms parts;
  for (const Term& channels : split(site[0], 3, groups)) {
    const std::int64_t first = std::ssize(parts) * width;
    parts.push_back(site.again({channels, rows_of(site[1], first, first + width), rows_of(bias, first, first + width)},
                               {}, {{output.type, {}, output.quantization}})[0]);
  }
  return {concat(parts, 3)};
}

Terms with_spread_taps(const Site& site) {
  if (site.op() != Op::CONV_3D) return {};
  Terms inputs = site.inputs;
  Options options = site.node.node().options;
  for (int axis = 0; const auto& key : {opt::dilation_d, opt::dilation_h, opt::dilation_w}) {
    inputs[1] = dilate(inputs[1], axis++, options.get(key));
    options.set(key, 1);
  }
  return site.again(inputs, options);
}

/// Only the rows that are taken become floats.
Terms as_row_gather(const Site& site) {
  if (site.op() != Op::EMBEDDING_LOOKUP || is_blockwise(site[1].tensor())) return {};
  const Tensor& table = site.node.input(1);
  if (table.type == site.node.output().type) return {gather(site[1], site[0], 0)};
  const std::vector<float>& scales = table.quantization.scales;
  const Term rows = cast(gather(relabel(site[1], {}), site[0], 0), kFloat32);
  if (scales.size() <= 1) return {scales.empty() ? rows : rows * scales[0]};
  Shape column(table.shape.size(), 1);
  column[0] = table.shape[0];
  return {rows * gather(site.out.constant(column, scales), site[0], 0)};
}

}  // namespace hone
