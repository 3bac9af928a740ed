// Complex numbers, Fourier transforms, and the front end of the speech-commands models.

#include <bit>
#include <cmath>
#include <numbers>
#include <set>

#include "import/formulas/fourier.h"
#include "import/tensorflow/lowering.h"

namespace hone::tensorflow {
namespace {

using namespace build;

constexpr DataType kComplex64 = DataType::kComplex64;

/// A constant that joins no graph.
Term stand_in(const Complex& x) {
  Tensor tensor{.type = kComplex64, .shape = {0}, .data = Bytes::copy_of({})};
  tensor.annotations.set(x);
  return x.real.emitter().constant(std::move(tensor));
}

Complex parts_of(const Term& x) {
  if (const auto* parts = x.tensor().annotations.find<Complex>()) return *parts;
  if (x.type() != kComplex64) return {cast(x, DataType::kFloat32), {}};
  const auto part = [&](Op op) { return x.emitter().apply(op, {x}, {}, DataType::kFloat32); };
  return {part(Op::REAL), part(Op::IMAG)};
}

Term squared_size(const Complex& x) {
  return x.imaginary ? x.real * x.real + x.imaginary * x.imaginary : x.real * x.real;
}

Term complex_size(const Call& call) {
  if (call[0].tensor().annotations.find<Complex>() == nullptr)
    return call.emitter.apply(Op::COMPLEX_ABS, {call[0]}, {}, call.node.type("Tout", DataType::kFloat32));
  return sqrt(squared_size(parts_of(call[0])));
}

Term complex_angle(const Call& call) {
  const Complex x = parts_of(call[0]);
  return binary(Op::ATAN2, x.imaginary_or_zeros(), x.real);
}

Term make_complex(const Call& call) {
  require(call[0].type() == DataType::kFloat32, "only COMPLEX64 is supported");
  const bool are_alike = call[0].sizes() == call[1].sizes();
  return stand_in({are_alike ? call[0] : call[0] + filled_like(call[1], 0),
                   are_alike ? call[1] : call[1] + filled_like(call[0], 0)});
}

Complex along(const Complex& x, int axis, const std::function<Complex(const Complex&)>& transform) {
  return transform(x.map([&](const Term& part) { return move_axis(part, axis, -1); })).map([&](const Term& part) {
    return move_axis(part, -1, axis);
  });
}

Term length_along(const Call& call, const Complex& x, int axis) {
  return call.inputs.size() > 1 ? as_scalar(slice(call[1], 0, axis, axis == -1 ? kToEnd : axis + 1))
                                : size_of(x.real, axis);
}

/// Along the axes from `first` up to but without `last`, which count from the end.
Complex transform_axes(const Call& call, Complex x, int first, int last, bool is_inverse) {
  for (int axis = first; axis < last; ++axis)
    x = along(x, axis, [&](const Complex& lines) { return fourier(lines, length_along(call, x, axis), is_inverse); });
  return x;
}

Lowering whole_transform(int axes, bool is_inverse) {
  return [=](const Call& call) { return stand_in(transform_axes(call, parts_of(call[0]), -axes, 0, is_inverse)); };
}

/// RFFT2D takes only powers of two.
Term real_spectrum(const Term& x, const Term& length) {
  Emitter& emitter = x.emitter();
  if (!length.is_constant() || !std::has_single_bit(static_cast<std::uint64_t>(length.ints()[0])))
    return stand_in(half_fourier({x}, length));
  return squeeze(emitter.apply(Op::RFFT2D, {expand_dims(x, -2), emitter.ints({1, length.ints()[0]})}, {}, kComplex64),
                 {-2});
}

Lowering real_transform(int axes) {
  return [=](const Call& call) {
    const auto is_power_of_two = [](std::int64_t length) {
      return std::has_single_bit(static_cast<std::uint64_t>(length));
    };
    if (axes == 2 && call[1].is_constant() && std::ranges::all_of(call[1].ints(), is_power_of_two))
      return call.emitter.apply(Op::RFFT2D, {call[0], call[1]}, {}, kComplex64);
    const Term rows = real_spectrum(call[0], length_along(call, {}, -1));
    return axes == 1 ? rows : stand_in(transform_axes(call, parts_of(rows), -axes, -1, false));
  };
}

Lowering inverse_real_transform(int axes) {
  return [=](const Call& call) {
    return inverse_half_fourier(transform_axes(call, parts_of(call[0]), -axes, -1, true),
                                length_along(call, {call[0]}, -1));
  };
}

Term audio_spectrogram(const Call& call) {
  const std::int32_t width = call.option("window_size");
  require(width > 1 && width <= 1 << 20 && call.option("stride") > 0, "its window_size or stride is out of range");
  const auto count = [&](double value) { return call.emitter.scalar(value, DataType::kInt32); };
  const Term hann = 0.5 - unary(Op::COS, as_real(range(count(width))) * (2 * std::numbers::pi / width)) * 0.5;
  const Term windowed = frames(transpose(call[0], {1, 0}), count(width), count(call.option("stride"))) * hann;
  const Term power = squared_size(parts_of(real_spectrum(windowed, count(std::bit_ceil<unsigned>(width)))));
  return call.node.integer("magnitude_squared") != 0 ? power : sqrt(power);
}

/// Triangles on the mel scale, the logarithm, and a cosine transform.
Term cepstrum(const Call& call) {
  constexpr int kMostBands = 1024;
  const std::int32_t bands = call.option("filterbank_channel_count", 40);
  const std::int32_t kept = call.option("dct_coefficient_count", 13);
  const std::int32_t bins = call[0].size(-1);
  require(bins > 1 && bins <= 1 << 14 && kept > 0 && kept <= bands && bands <= kMostBands,
          "its numbers of bins, channels or coefficients are out of range");
  const double hertz = static_cast<double>(call.integer(1, "its sample rate")) / 2 / (bins - 1);
  const double low = call.node.real("lower_frequency_limit", 20);
  const double high = call.node.real("upper_frequency_limit", 4000);
  const auto mel = [](double frequency) { return std::log1p(frequency / 700); };
  std::vector<float> triangles;
  std::vector<float> cosines;
  for (int band = 0; band < bands; ++band) {
    for (int bin = 0; bin < bins; ++bin) {
      const double place = (mel(bin * hertz) - mel(low)) / (mel(high) - mel(low)) * (bands + 1);
      const bool counts = bin >= std::floor(1.5 + low / hertz) && bin <= high / hertz;
      triangles.push_back(counts ? static_cast<float>(std::max(1 - std::abs(place - band - 1), 0.0)) : 0);
    }
    for (int term = 0; term < kept; ++term)
      cosines.push_back(
          static_cast<float>(std::sqrt(2.0 / bands) * std::cos(term * std::numbers::pi / bands * (band + 0.5))));
  }
  const Term energies = dense(sqrt(call[0]), call.emitter.constant({bands, bins}, triangles));
  return matmul(unary(Op::LOG, maximum(energies, 1e-12)), call.emitter.constant({bands, kept}, cosines));
}

/// They give the same on each part alone, if all their complex operands are taken apart.
bool is_linear(std::string_view op) {
  static const std::set<std::string_view> all = {
      "Add",       "AddN",     "AddV2",  "BroadcastTo", "Concat", "ConcatV2", "Cumsum", "ExpandDims", "Gather",
      "GatherNd",  "GatherV2", "Mean",   "MirrorPad",   "Neg",    "Pack",     "Pad",    "PadV2",      "Reshape",
      "ReverseV2", "Roll",     "Select", "SelectV2",    "Slice",  "Split",    "SplitV", "Squeeze",    "StridedSlice",
      "Sub",       "Sum",      "Tile",   "Transpose",   "Unpack", "ZerosLike"};
  return all.contains(op);
}

Terms on_each_part(const Call& call, const Lowering& lowering) {
  Call reals = call;
  Call imaginaries = call;
  for (std::size_t index = 0; index < call.inputs.size(); ++index) {
    if (call[index].type() != kComplex64) continue;
    const Complex parts = parts_of(call[index]);
    reals.inputs[index] = parts.real;
    imaginaries.inputs[index] = parts.imaginary_or_zeros();
  }
  Terms results = lowering(reals).terms;
  if (!is_linear(call.node.op)) return results;
  const Terms others = lowering(imaginaries).terms;
  for (std::size_t index = 0; index < results.size(); ++index)
    results[index] = stand_in({results[index], others[index]});
  return results;
}

}  // namespace

Term joined_parts(const Term& term) {
  const auto* parts = term.tensor().annotations.find<Complex>();
  return parts != nullptr ? bitcast(to_parts(*parts), kComplex64) : term;
}

std::optional<Terms> lower_complex(const Call& call, const Lowering& lowering) {
  static const Lowerings own = signal_lowerings();
  const std::string_view op = call.node.op;
  const auto has = [&](DataType type) { return std::ranges::count(call.inputs, type, &Term::type) > 0; };
  require(!has(DataType::kComplex128), "COMPLEX128 is not supported");
  if (op == "Cast" && call.node.type("DstT") == kComplex64) return Terms{stand_in(parts_of(call[0]))};
  if (!has(kComplex64) || own.contains(op)) return std::nullopt;
  if (is_linear(op) || op == "Cast" || op == "Shape" || op == "ShapeN" || op == "Size" || op == "Rank")
    return on_each_part(call, lowering);
  const Complex x = parts_of(call[0]);
  if (op == "Mul" || op == "Square") return Terms{stand_in(x * parts_of(call.inputs.back()))};
  if (op == "Exp") {
    const Term size = exp(x.real);
    return Terms{
        stand_in({size * unary(Op::COS, x.imaginary_or_zeros()), size * unary(Op::SIN, x.imaginary_or_zeros())})};
  }
  require(op == "RealDiv" || op == "Div", "it is not supported on complex numbers");
  const Complex divisor = parts_of(call[1]);
  const Term squares = squared_size(divisor);
  return Terms{stand_in((x * conjugate(divisor)).map([&](const Term& part) { return part / squares; }))};
}

Lowerings signal_lowerings() {
  using C = const Call&;
  return {
      {"Angle", complex_angle},
      {"AudioSpectrogram", audio_spectrogram},
      {"Complex", make_complex},
      {"ComplexAbs", complex_size},
      {"Conj", [](C call) { return stand_in(conjugate(parts_of(call[0]))); }},
      {"FFT", whole_transform(1, false)},
      {"FFT2D", whole_transform(2, false)},
      {"FFT3D", whole_transform(3, false)},
      {"IFFT", whole_transform(1, true)},
      {"IFFT2D", whole_transform(2, true)},
      {"IFFT3D", whole_transform(3, true)},
      {"IRFFT", inverse_real_transform(1)},
      {"IRFFT2D", inverse_real_transform(2)},
      {"IRFFT3D", inverse_real_transform(3)},
      {"Imag", [](C call) { return parts_of(call[0]).imaginary_or_zeros(); }},
      {"Mfcc", cepstrum},
      {"RFFT", real_transform(1)},
      {"RFFT2D", real_transform(2)},
      {"RFFT3D", real_transform(3)},
      {"Real", [](C call) { return parts_of(call[0]).real; }},
  };
}

}  // namespace hone::tensorflow
