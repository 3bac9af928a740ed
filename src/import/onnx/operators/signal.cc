// Fourier transforms, windows and mel filters.

#include <cmath>
#include <numbers>

#include "import/formulas/fourier.h"
#include "import/onnx/operator.h"
#include "ops/schema/option_keys.h"

namespace hone::onnx {
namespace {

Term as_count(const Term& x) { return as_scalar(narrow(x)); }

Term dft(const Call& call) {
  const int axis = resolve_axis(
      call.opset < 20 ? call.integer("axis", 1) : static_cast<int>(call.number(2, "axis", -2)), call[0].rank());
  const Complex x = from_parts(move_axis(call[0], axis, -2));
  const bool is_inverse = call.flag("inverse");
  const Term size = size_of(x.real, -1);
  if (is_inverse && call.flag("onesided"))
    return move_axis(expand_dims(inverse_half_fourier(x, call[1] ? as_count(call[1]) : size * 2 - 2), -1), -2, axis);
  const Term length = call[1] ? as_count(call[1]) : size;
  return move_axis(to_parts(call.flag("onesided") ? half_fourier(x, length) : fourier(x, length, is_inverse)), -2,
                   axis);
}

/// A convolution whose filters are the windowed rows of the matrix.
Term short_stft(const Call& call, const Term& x, std::int32_t length) {
  const std::int32_t bins = call.flag("onesided", true) ? length / 2 + 1 : length;
  const Complex rows = fourier_matrix(call.out, bins, length);
  Term filters = reshape(stack({rows.real, rows.imaginary}, 1), Shape{2 * bins, 1, length, 1});
  if (call[2]) filters = filters * expand_dims(call[2], 1);
  Options options;
  options.set(opt::padding, Padding::kValid).set(opt::stride_h, 1).set(opt::stride_w, to_size(call[1].ints()[0]));
  const Term zeros = call.out.constant({2 * bins}, std::vector<float>(filters.size(0)));
  return split_axis(squeeze(call.out.apply(Op::CONV_2D, {expand_dims(x, 1), filters, zeros}, options), {1}), 2,
                    {bins, 2});
}

Term stft(const Call& call) {
  const Term x = call[0].rank() == 2 ? expand_dims(call[0], 2) : call[0];
  const Term length = call[3] ? as_count(call[3]) : size_of(call[2], 0);
  const Term step = as_count(call[1]);
  const std::int64_t known = length.is_constant() ? length.ints()[0] : 0;
  if (x.size(2) == 1 && step.is_constant() && known > 0 && known <= kMaxMatrixLength)
    return short_stft(call, x, to_size(known));
  const Complex framed = from_parts(x).map(
      [&](const Term& part) { return call[2] ? frames(part, length, step) * call[2] : frames(part, length, step); });
  return to_parts(call.flag("onesided", true) ? half_fourier(framed, length) : fourier(framed, length, false));
}

Term as_output_type(const Call& call, const Term& x) {
  return cast(x, call.working_type(call.type("output_datatype", 1)));
}

/// The sum of cosines of 0, 1, 2... turns over the window, with these weights.
Term cosine_window(const Call& call, const std::vector<double>& weights) {
  const Term size = as_count(call[0]);
  const DataType type = call.working_type(call.type("output_datatype", 1)) == DataType::kFloat64 ? DataType::kFloat64
                                                                                                 : DataType::kFloat32;
  const Term angles =
      cast(range(size), type) * (2 * std::numbers::pi) / cast(call.flag("periodic", true) ? size : size - 1, type);
  Term sum = call.out.scalar(weights[0], type);
  for (std::size_t turns = 1; turns < weights.size(); ++turns)
    sum = sum + unary(Op::COS, angles * static_cast<double>(turns)) * weights[turns];
  return as_output_type(call, sum);
}

Term hamming_window(const Call& call) {
  if (call.opset < 29) return cosine_window(call, {25.0 / 46, -21.0 / 46});
  return cosine_window(call, {call.real("alpha", 0.54F), -call.real("beta", 0.46F)});
}

/// Triangles between whole bins. The steps stop two short of the upper edge, as ONNX has it.
Term mel_weights(const Call& call) {
  const auto count = [&](std::size_t input, std::string_view name) {
    const double value = call.number(input, name, 0);
    require(value > 0 && value <= kMaxElements, "'{}' is {}", name, value);
    return static_cast<std::int32_t>(value);
  };
  const std::int32_t bands = count(0, "num_mel_bins");
  const std::int32_t length = count(1, "dft_length");
  const std::int32_t bins = length / 2 + 1;
  constexpr std::int64_t kMostWeights = 1 << 24;
  require(std::int64_t{bands} * bins <= kMostWeights, "it would have more than {} weights", kMostWeights);
  const double low = std::log1p(call.number(3, "lower_edge_hertz", 0) / 700);
  const double step = (std::log1p(call.number(4, "upper_edge_hertz", 0) / 700) - low) / (bands + 2);
  const auto edge = [&, rate = count(2, "sample_rate")](int index) {
    return std::floor((length + 1.0) * 700 * std::expm1(low + index * step) / rate);
  };
  std::vector<float> weights(std::size_t{1} * bins * bands);
  for (int band = 0; band < bands; ++band) {
    const double left = edge(band);
    const double peak = edge(band + 1);
    const double right = edge(band + 2);
    for (int bin = 0; bin < bins; ++bin) {
      const double weight = bin == peak  ? 1
                            : bin < peak ? (bin - left) / (peak - left)
                                         : (right - bin) / (right - peak);
      weights[std::size_t{1} * bin * bands + band] = weight > 0 ? static_cast<float>(weight) : 0;
    }
  }
  return as_output_type(call, call.out.constant({bins, bands}, weights));
}

}  // namespace

Translations signal_translations() {
  using C = const Call&;
  return {
      {"DFT", dft},
      {"STFT", stft},
      {"HannWindow",
       [](C call) {
         return cosine_window(call, {0.5, -0.5});
       }},
      {"HammingWindow", hamming_window},
      {"BlackmanWindow",
       [](C call) {
         return cosine_window(call, {0.42, -0.5, 0.08});
       }},
      {"MelWeightMatrix", mel_weights},
  };
}

}  // namespace hone::onnx
