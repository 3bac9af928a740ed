// Matrix products, and Fourier transforms as such.

#include <cmath>
#include <numbers>

#include "import/onnx/operator.h"
#include "ops/schema/option_keys.h"

namespace hone::onnx {
namespace {

/// The matrices of a longer transform would be larger than any model that is meant for a device.
constexpr std::int64_t kMaxTransformLength = 4096;

Term transposed_if(const Call& call, std::string_view attribute, const Term& x) {
  return call.flag(attribute) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
}

Term times(const Term& x, double factor) {
  if (factor == 1) return x;
  require(is_float(x.type()) || factor == std::trunc(factor), "integers times a fraction are not supported");
  return x * factor;
}

Term gemm(const Call& call) {
  const Term left = transposed_if(call, "transA", call[0]);
  const double alpha = call.real("alpha", 1);
  const Term addend = call[2] && call.real("beta", 1) != 0 ? times(call[2], call.real("beta", 1)) : Term();
  require(call[1].rank() == 2, "B must have rank 2");
  const bool is_layer = is_float(left.type()) && left.rank() > 1 && element_count(call[1].shape()) > 0;
  if (!is_layer) {
    const Term product = times(matmul(left, transposed_if(call, "transB", call[1])), alpha);
    return addend ? product + addend : product;
  }
  const Term weights = call.flag("transB") ? call[1] : transpose(call[1], {1, 0});
  if (addend && alpha == 1 && addend.shape() == Shape{weights.size(0)}) return dense(left, weights, addend);
  const Term product = times(dense(left, weights), alpha);
  return addend ? product + addend : product;
}

Term fused_matmul(const Call& call) {
  require(!call.flag("transBatchA") && !call.flag("transBatchB"), "transposed batches are not supported");
  return times(matmul(transposed_if(call, "transA", call[0]), transposed_if(call, "transB", call[1])),
               call.real("alpha", 1));
}

Term grouped_matmul(const Call& call) {
  const Term weights = gather(transposed_if(call, "transB", call[1]), call[2], 0);
  const Term product = squeeze(matmul(expand_dims(expand_dims(call[0], 1), 1), weights), {2});
  return call[3] ? product + gather(call[3], call[2], 0) : product;
}

Term einsum_as_stated(const Call& call) {
  require(call.texts("equation").size() == 1, "needs an attribute 'equation'");
  return einsum(call.texts("equation")[0], call.inputs);
}

/// Takes `samples` values of 1 or 2 parts each to `bins` complex ones: the shape is [bins, 2, samples, parts].
Term fourier_matrix(Emitter& out, std::int64_t length, int samples, int parts, int bins, bool is_inverse) {
  require(length > 0 && length <= kMaxTransformLength && samples <= kMaxTransformLength,
          "its length must be 1 to {}, and known", kMaxTransformLength);
  require(samples > 0 && (parts == 1 || parts == 2), "the sizes of its signal must be known, and end in 1 or 2");
  std::vector<float> values;
  for (std::int64_t row = 0; row < 2 * std::int64_t{bins}; ++row) {
    for (int column = 0; column < samples * parts; ++column) {
      const double turns = static_cast<double>(row / 2 * (column / parts) % length) /
                           static_cast<double>(length);  // NOLINT(*-integer-division)
      const double quarters = static_cast<double>(column % parts - row % 2) / 4;
      const double size = column / parts >= length ? 0 : 1 / static_cast<double>(is_inverse ? length : 1);
      values.push_back(
          static_cast<float>(size * std::cos(2 * std::numbers::pi * ((is_inverse ? turns : -turns) + quarters))));
    }
  }
  return out.constant({bins, 2, samples, parts}, values);
}

Term dft(const Call& call) {
  const int axis = resolve_axis(
      call.opset < 20 ? call.integer("axis", 1) : static_cast<int>(call.number(2, "axis", -2)), call[0].rank());
  const Term x = move_axis(call[0], axis, -2);
  require(!call.flag("inverse") || !call.flag("onesided"), "the one-sided inverse is not supported");
  const std::int32_t length = to_size(static_cast<std::int64_t>(call.number(1, "dft_length", std::max(x.size(-2), 0))));
  const int bins = call.flag("onesided") ? length / 2 + 1 : length;
  const Term matrix = fourier_matrix(call.out, length, x.size(-2), x.size(-1), bins, call.flag("inverse"));
  const Term spectrum = dense(merge_axes(x, x.rank() - 2, x.rank()), reshape(matrix, Shape{2 * bins, -1}));
  return move_axis(split_axis(spectrum, spectrum.rank() - 1, {bins, 2}), -2, axis);
}

/// A convolution whose filters are the windowed rows of the matrix.
Term stft(const Call& call) {
  const Term x = call[0].rank() == 2 ? expand_dims(call[0], 2) : call[0];
  const std::int32_t length =
      to_size(static_cast<std::int64_t>(call.number(3, "frame_length", call[2] ? call[2].size(0) : 0)));
  const int bins = call.flag("onesided", true) ? length / 2 + 1 : length;
  Term filters =
      reshape(fourier_matrix(call.out, length, length, x.size(-1), bins, false), Shape{2 * bins, 1, length, -1});
  if (call[2]) filters = filters * expand_dims(call[2], 1);
  Options options;
  options.set(opt::padding, Padding::kValid).set(opt::stride_h, 1);
  options.set(opt::stride_w, to_size(static_cast<std::int64_t>(call.number(1, "frame_step", 0))));
  const Term zeros = call.out.constant({2 * bins}, std::vector<float>(filters.size(0)));
  return split_axis(squeeze(call.out.apply(Op::CONV_2D, {expand_dims(x, 1), filters, zeros}, options), {1}), 2,
                    {bins, 2});
}

}  // namespace

Translations linear_translations() {
  return {{"MatMul", [](const Call& call) { return matmul(call[0], call[1]); }},
          {"Gemm", gemm},
          {"com.microsoft.FusedMatMul", fused_matmul},
          {"GroupedMatMul", grouped_matmul},
          {"Einsum", einsum_as_stated},
          {"DFT", dft},
          {"STFT", stft}};
}

}  // namespace hone::onnx
