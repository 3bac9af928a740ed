#include "tools/compare/comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "formats/samples/values.h"
#include "graph/topology.h"
#include "ops/reference/coded_matrix.h"
#include "ops/schema/registry.h"
#include "tools/data/class_scores.h"
#include "tools/data/sample_sets.h"

namespace hone::tools {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kFloatTolerance = 5e-4;
constexpr double kHybridTolerance = 3e-2;
constexpr double kRoundingMargin = 3;

/// Least squares, for each index of the last axis of `b`.
class ChannelFit {
 public:
  void add(const Tensor& a, const Tensor& b) {
    const std::vector<Relayout> moves = find_relayouts(a.shape, b.shape);
    if (moves.empty() || b.shape.empty() || b.elements() == 0 || a.type != DataType::kFloat32) return;
    if (rows_ == 0) sums_.resize(b.shape.back());
    if (std::ssize(sums_) != b.shape.back()) return;
    const std::vector<double> expected = relayout(values_of(a), a.shape, moves[0]);
    const std::vector<double> actual = values_of(b);
    for (std::size_t index = 0; index < actual.size(); ++rows_) {
      for (Sums& sums : sums_) {
        sums.aa += expected[index] * expected[index];
        sums.ab += expected[index] * actual[index];
        sums.bb += actual[index] * actual[index];
        ++index;
      }
    }
  }

  /// None unless they explain far more than fitting would by chance.
  std::vector<double> factors() const {
    std::vector<double> factors;
    double plain_noise = 0;
    double fitted_noise = 0;
    for (const Sums& sums : sums_) {
      const double factor = factors.emplace_back(sums.ab > 0 ? sums.ab / sums.bb : 1);
      plain_noise += sums.aa - 2 * sums.ab + sums.bb;
      fitted_noise += sums.aa - 2 * factor * sums.ab + factor * factor * sums.bb;
    }
    const double least_gain = rows_ < 16 ? 8 : 2;
    const bool is_rescaled = std::ranges::any_of(factors, [](double factor) { return std::abs(factor - 1) > 0.02; });
    if (rows_ < 3 || !is_rescaled || !(plain_noise > least_gain * fitted_noise)) factors.clear();
    return factors;
  }

 private:
  struct Sums {
    double aa = 0;
    double ab = 0;
    double bb = 0;
  };

  std::vector<Sums> sums_;
  std::size_t rows_ = 0;
};

/// Sums one pair over the samples, in each layout that its shapes allow.
class Tally {
 public:
  Tally(TensorPair pair, std::vector<double> factors)
      : result_{.tensors = pair, .channel_factors = std::move(factors)} {}

  void add(const Tensor& a, const Tensor& b, bool is_output) {
    if (!result_.shapes_fit) return;
    // The number of classes is the same for each sample, unlike the length of a recording.
    are_scores_ &=
        is_output && looks_like_scores(a) && (rows_ == 0 || class_count(a.shape) == class_count(result_.shape_a));
    result_.shape_a = a.shape;
    result_.shape_b = b.shape;
    std::vector<Relayout> moves = find_relayouts(b.shape, a.shape);
    result_.shapes_fit = !moves.empty();
    if (moves.empty()) return;
    // A caller would take outputs of one shape as they are.
    if (is_output) moves.resize(1);
    const std::vector<double> expected = values_of(a);
    std::vector<double> actual = values_of(b);
    const std::vector<double>& factors = result_.channel_factors;
    for (std::size_t index = 0; !factors.empty() && index < actual.size(); ++index)
      actual[index] *= factors[index % factors.size()];
    for (const Relayout move : moves) by_move_[move].add(expected, relayout(actual, b.shape, move));
    if (are_scores_) count_choices(expected, actual, class_count(a.shape));
  }

  Difference finish() {
    const auto best = std::ranges::max_element(by_move_, {}, [](const auto& entry) { return entry.second.sqnr(); });
    if (best != by_move_.end()) std::tie(result_.move, result_.deviation) = *best;
    if (are_scores_ && result_.shapes_fit && rows_ > 0) result_.top1_agreement = same_choices_ / rows_;
    return result_;
  }

 private:
  void count_choices(std::span<const double> expected, std::span<const double> actual, std::size_t classes) {
    for (std::size_t start = 0; start < expected.size(); start += classes) {
      ++rows_;
      if (top_of(expected.subspan(start, classes), 1) == top_of(actual.subspan(start, classes), 1)) ++same_choices_;
    }
  }

  Difference result_;
  std::map<Relayout, Deviation> by_move_;
  bool are_scores_ = true;
  double rows_ = 0;
  double same_choices_ = 0;
};

/// Moves each float by a few of its last bits, so that all that follows rounds differently.
Tensor nudged(Tensor tensor) {
  if (tensor.type != DataType::kFloat32) return tensor;
  std::minstd_rand generator(static_cast<std::uint32_t>(tensor.data.size()));
  const std::span<const float> given = tensor.data.as<float>();
  std::vector<float> values(given.begin(), given.end());
  for (float& value : values) value *= (generator() & 256U) == 0 ? 1 + 0x1p-22F : 1 - 0x1p-22F;
  tensor.data = Bytes(std::move(values));
  return tensor;
}

/// How many times larger than its stated shapes the samples make a model.
double growth(const Comparison& comparison) {
  const Samples samples = thinned(comparison.samples, kSamplesForTensors);
  double most = 1;
  for (std::int64_t number = 0; number < samples.count; ++number) {
    const Sample sample = samples.at(number);
    for (std::size_t position = 0; position < sample.size(); ++position) {
      const Tensor& stated = comparison.a.graph().tensors[comparison.a.graph().inputs[position]];
      most = std::max(most, static_cast<double>(sample[position].elements()) /
                                static_cast<double>(std::max<std::int64_t>(stated.elements(), 1)));
    }
  }
  return most;
}

/// They take about a second for this much.
bool suits_reference_kernels(const Comparison& comparison) {
  constexpr double kMostMultiplyAdds = 5e8;
  const Graph& graph = comparison.a.graph();
  double work = 0;
  for (const NodeId id : execution_order(graph)) {
    if (find_operator(graph.nodes[id]) != nullptr) work += static_cast<double>(multiply_adds({graph, id}));
  }
  return work * growth(comparison) <= kMostMultiplyAdds;
}

enum class Rounding { kSame, kOther };

/// Runs both on each sample, and shows `visit` each pair's position and values.
void run_pairs(const Comparison& comparison, std::span<const TensorPair> pairs, std::span<const TensorPair> cuts,
               Rounding rounding, const std::function<void(std::size_t, const Tensor&, const Tensor&)>& visit) {
  std::vector<TensorId> read_a;
  std::vector<TensorId> read_b;
  for (const TensorPair& pair : pairs) {
    read_a.push_back(pair.a);
    read_b.push_back(pair.b);
  }
  for (const TensorPair& cut : cuts) read_a.push_back(cut.a);
  TrialOptions options_b = comparison.options;
  if (rounding == Rounding::kOther && suits_reference_kernels(comparison))
    options_b.engine.backend = options_b.engine.backend == "cpu" ? "reference" : "cpu";
  // It is `a` that the inputs were tried on; `b` must not fail merely for being slower.
  if (options_b.loop_limit) *options_b.loop_limit *= 10;
  Trial a(comparison.a, read_a, comparison.options);
  Trial b(comparison.b, read_b, options_b);
  for (const TensorPair& cut : cuts) b.cut(cut.b);

  const std::vector<std::size_t> sources = match_inputs(comparison.a, comparison.b);
  for (std::int64_t number = 0; number < comparison.samples.count; ++number) {
    const Sample sample = comparison.samples.at(number);
    const std::vector<Tensor> expected = a.run(sample);
    Sample inputs;
    for (const std::size_t source : sources) {
      inputs.push_back(rounding == Rounding::kOther ? nudged(sample[source]) : sample[source]);
    }
    inputs.insert(inputs.end(), expected.begin() + std::ssize(pairs), expected.end());
    const std::vector<Tensor> actual = b.run(inputs);
    for (std::size_t index = 0; index < pairs.size(); ++index) visit(index, expected[index], actual[index]);
  }
}

void compare_group(const Comparison& comparison, std::span<const TensorPair> pairs, std::span<const TensorPair> cuts,
                   Rounding rounding, const Uses& uses, std::vector<Difference>& results) {
  const auto is_output = [&](std::size_t index) { return uses.is_graph_output(pairs[index].a); };
  std::vector<ChannelFit> fits(pairs.size());
  if (comparison.fits_channels && rounding == Rounding::kSame) {
    run_pairs(comparison, pairs, cuts, rounding, [&](std::size_t index, const Tensor& a, const Tensor& b) {
      if (!is_output(index)) fits[index].add(a, b);
    });
  }
  std::vector<Tally> tallies;
  for (const TensorPair& pair : pairs) tallies.emplace_back(pair, fits[tallies.size()].factors());
  run_pairs(comparison, pairs, cuts, rounding,
            [&](std::size_t index, const Tensor& a, const Tensor& b) { tallies[index].add(a, b, is_output(index)); });
  for (Tally& tally : tallies) results.push_back(tally.finish());
}

std::vector<Difference> compare_in_groups(const Comparison& comparison, std::span<const TensorPair> pairs,
                                          std::span<const TensorPair> cuts, Rounding rounding) {
  constexpr double kGroupBytes = 128 << 20;
  const double factor = growth(comparison);
  const Uses uses(comparison.a.graph(), {});
  std::vector<Difference> results;
  while (!pairs.empty()) {
    std::size_t count = 0;
    for (double bytes = 0; count < pairs.size() && bytes < kGroupBytes; ++count) {
      if (uses.is_graph_output(pairs[count].a)) continue;
      bytes += factor * static_cast<double>(comparison.a.graph().tensors[pairs[count].a].byte_size());
    }
    compare_group(comparison, pairs.first(count), cuts, rounding, uses, results);
    pairs = pairs.subspan(count);
  }
  return results;
}

/// Such a node quantises its activations as it runs, so rounding moves some of them by a whole step.
bool has_hybrid_node(const Module& module) {
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes) {
      bool has_floats = false;
      bool has_narrow_weights = false;
      for (const TensorId id : node.inputs) {
        if (id == kNoTensor) continue;
        const Tensor& input = graph.tensors[id];
        has_floats |= input.type == DataType::kFloat32 && !input.is_constant();
        has_narrow_weights |= input.is_constant() && (holds_quantized_values(input) || is_blockwise(input));
      }
      if (has_floats && has_narrow_weights) return true;
    }
  }
  return false;
}

bool must_be_exact(const Tensor& a, const Tensor& b) {
  return a.type == b.type && !is_float(a.type) && a.type != DataType::kComplex64 && a.quantization == b.quantization;
}

}  // namespace

void Deviation::add(std::span<const double> expected, std::span<const double> actual) {
  require(expected.size() == actual.size(), "a tensor went from {} numbers to {}", expected.size(), actual.size());
  count_ += static_cast<double>(expected.size());
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const double value = expected[index];
    if (std::isfinite(value)) {
      largest_value_ = std::max(largest_value_, std::abs(value));
      signal_ += value * value;
      if (std::isfinite(actual[index])) {
        product_ += value * actual[index];
        actual_signal_ += actual[index] * actual[index];
      }
    }
    if (value == actual[index] || (std::isnan(value) && std::isnan(actual[index]))) continue;
    const double difference = std::isnan(value - actual[index]) ? kInfinity : std::abs(value - actual[index]);
    largest_difference_ = std::max(largest_difference_, difference);
    noise_ += difference * difference;
    ++changed_;
  }
}

double Deviation::relative_error() const { return largest_difference_ == 0 ? 0 : largest_difference_ / largest_value_; }

double Deviation::sqnr() const { return noise_ == 0 ? kInfinity : 10 * std::log10(signal_ / noise_); }

double Deviation::cosine() const {
  if (noise_ == 0) return 1;
  return product_ == 0 ? 0 : product_ / std::sqrt(signal_) / std::sqrt(actual_signal_);
}

double Deviation::share_changed() const { return changed_ == 0 ? 0 : changed_ / count_; }

double Difference::error() const { return shapes_fit ? deviation.relative_error() : kInfinity; }

std::vector<Difference> compare_tensors(const Comparison& comparison, std::span<const TensorPair> pairs,
                                        std::span<const TensorPair> cuts) {
  return compare_in_groups(comparison, pairs, cuts, Rounding::kSame);
}

std::vector<Difference> compare_layers(const Comparison& comparison) {
  std::vector<Difference> layers =
      compare_tensors(comparison, match_layers(comparison.a.graph(), comparison.b.graph()));
  std::erase_if(layers, [](const Difference& layer) { return !layer.shapes_fit; });
  return layers;
}

std::vector<double> tolerances(const Comparison& comparison, std::span<const Difference> differences,
                               std::span<const TensorPair> cuts) {
  const bool is_hybrid = has_hybrid_node(*comparison.a.module) || has_hybrid_node(*comparison.b.module);
  std::vector<double> limits;
  std::vector<std::size_t> doubtful;
  std::vector<TensorPair> own_pairs;
  for (const Difference& difference : differences) {
    const auto [a, b] = difference.tensors;
    const bool is_exact = must_be_exact(comparison.a.graph().tensors[a], comparison.b.graph().tensors[b]);
    limits.push_back(is_exact ? 0 : is_hybrid ? kHybridTolerance : kFloatTolerance);
    if (is_exact || difference.error() <= limits.back() || !difference.shapes_fit) continue;
    doubtful.push_back(limits.size() - 1);
    own_pairs.push_back({a, a});
  }

  std::vector<TensorPair> own_cuts;
  for (const TensorPair& cut : cuts) own_cuts.push_back({cut.a, cut.a});
  Comparison own = comparison;
  own.b = own.a;
  constexpr std::int64_t kMostSamples = 3;
  own.samples = thinned(own.samples, kMostSamples);
  const std::vector<Difference> noise = compare_in_groups(own, own_pairs, own_cuts, Rounding::kOther);
  for (std::size_t index = 0; index < noise.size(); ++index) {
    double& limit = limits[doubtful[index]];
    if (std::isfinite(noise[index].error())) limit = std::max(limit, kRoundingMargin * noise[index].error());
  }
  return limits;
}

const Difference* first_departure(std::span<const Difference> differences, std::span<const double> tolerances) {
  for (std::size_t index = 0; index < differences.size(); ++index) {
    if (differences[index].error() > tolerances[index]) return &differences[index];
  }
  return nullptr;
}

std::string describe_movement(std::span<const Difference> differences) {
  double error = 0;
  double sqnr = kInfinity;
  for (const Difference& difference : differences) {
    error = std::max(error, difference.error());
    sqnr = std::min(sqnr, difference.deviation.sqnr());
  }
  if (error == 0) return "unchanged";
  return fmt::format("moved by at most {:.3g}% of the largest value, SQNR {:.1f} dB", 100 * error, sqnr);
}

}  // namespace hone::tools
