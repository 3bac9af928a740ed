#include "quantize/state.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <set>

#include "base/text.h"
#include "graph/open_shape.h"
#include "quantize/prepare.h"
#include "quantize/runners.h"
#include "quantize/selection.h"

namespace hone {
namespace {

using Words = std::vector<std::string>;

/// Words that say which way a tensor goes, those that also say that it comes round again, and those for state itself.
constexpr std::array<std::string_view, 8> kDirections = {"in",     "input",   "inputs", "out",
                                                         "output", "outputs", "n",      "values"};
constexpr std::array<std::string_view, 11> kTimes = {"past", "present", "prev",    "previous", "next",   "new",
                                                     "old",  "updated", "initial", "init",     "current"};
constexpr std::array<std::string_view, 14> kStates = {"state", "states", "cache", "caches", "memory", "mem", "carry",
                                                      "cell",  "hidden", "h",     "c",      "hx",     "cx",  "kv"};

bool is_among(std::span<const std::string_view> list, std::string_view word) {
  return std::ranges::count(list, word) > 0;
}

/// "past_key.0", "stateN" and "h0" have three, two and two.
Words words_of(std::string_view name) {
  // TensorFlow's names end in the number of an output, and start with that of the signature.
  name = name.substr(0, name.rfind(':'));
  if (constexpr std::string_view kSignature = "serving_default_"; name.starts_with(kSignature))
    name.remove_prefix(kSignature.size());
  Words words;
  for (unsigned char last = ' '; const unsigned char letter : name) {
    const bool starts = std::isalnum(last) == 0 || (std::isdigit(letter) != 0) != (std::isdigit(last) != 0) ||
                        (std::isupper(letter) != 0 && std::islower(last) != 0);
    if (std::isalnum(letter) != 0 && starts) words.emplace_back();
    if (std::isalnum(letter) != 0) words.back() += static_cast<char>(std::tolower(letter));
    last = letter;
  }
  return words;
}

/// What is left of a name without its direction, and whether it speaks of state.
std::pair<Words, bool> stem_of(std::string_view name) {
  Words words = words_of(name);
  // PyTorch calls an LSTM's state h0 and c0 on the way in, and hn and cn on the way out.
  if (words == Words{"hn"} || words == Words{"cn"}) words[0].pop_back();
  if (words == Words{"h", "0"} || words == Words{"c", "0"}) words.pop_back();
  // A transformer's hidden states are its data.
  const bool is_data = std::ranges::count(words, "hidden") > 0 && std::ranges::count(words, "states") > 0;
  const bool is_state = std::ranges::any_of(
      words, [&](const std::string& word) { return is_among(kTimes, word) || (!is_data && is_among(kStates, word)); });
  std::erase_if(words, [](const std::string& word) { return is_among(kDirections, word) || is_among(kTimes, word); });
  // Hugging Face has past_key_values.0.key and present.0.key.
  if (words.size() > 2 && words[0] == "key") words.erase(words.begin());
  return {words, is_state};
}

/// A few sums with signs that look random, by which equal tensors are found without keeping them.
struct Sketch {
  explicit Sketch(const Tensor& tensor) {
    std::uint32_t signs = 1;
    for (const float value : tensor.data.as<float>()) {
      signs = signs * 1664525U + 1013904223U;
      for (std::size_t at = 0; at < sums.size(); ++at) sums[at] += (signs >> (31 - at) & 1U) != 0 ? value : -value;
      power += double{value} * value;
    }
  }

  bool matches(const Sketch& other) const {
    // Another runtime may have recorded the samples, with its own rounding.
    const double tolerance = 1e-3 * std::sqrt(power);
    return std::ranges::equal(sums, other.sums, [&](double a, double b) { return std::abs(a - b) <= tolerance; });
  }

  std::array<double, 8> sums{};
  double power = 0;
};

class StatePairer {
 public:
  StatePairer(Module& module, int index) : module_(module), index_(index), graph_(module.graphs[index]) {}

  /// Returns whether the graph has both.
  bool pair_stated(const StatePair& pair) {
    const std::optional<TensorId> output = find_port(graph_.outputs, &Signature::outputs, pair.output);
    const std::optional<TensorId> input = find_port(graph_.inputs, &Signature::inputs, pair.input);
    if (!output || !input) return false;
    require(may_pair(*output, *input), "state {}={}: they must be floats of one shape that are in no other pair",
            quote(pair.output), quote(pair.input));
    join(*output, *input);
    return true;
  }

  void pair_by_names() {
    if (graph_.inputs.size() < 2) return;
    for (const TensorId output : graph_.outputs) {
      for (const TensorId input : graph_.inputs) {
        if (may_pair(output, input) && names_agree(output, input)) join(output, input);
      }
    }
  }

  /// Most of an input's values are those that an output had for another sample. Or the input is always 0, as state is
  /// at the start: then it has no range of its own.
  void pair_by_samples(const Samples& samples, int threads) {
    constexpr std::int64_t kMostSamples = 32;
    const auto has_partner = [&](TensorId output) {
      return std::ranges::any_of(graph_.inputs, [&](TensorId input) { return may_pair(output, input); });
    };
    if (graph_.inputs.size() < 2 || std::ranges::none_of(graph_.outputs, has_partner)) return;
    std::map<TensorId, std::vector<Sketch>> given;
    std::map<TensorId, std::vector<Sketch>> computed;
    const auto sketch = [](auto& sketches, const std::vector<TensorId>& ids, const std::vector<Tensor>& values) {
      for (std::size_t at = 0; at < ids.size(); ++at) {
        if (values[at].type == DataType::kFloat32) sketches[ids[at]].emplace_back(values[at]);
      }
    };
    AnswerRunner runner(module_, index_, threads);
    for (std::int64_t number = 0; number < std::min(samples.count, kMostSamples); ++number) {
      const Sample sample = samples.at(number);
      sketch(given, graph_.inputs, sample);
      sketch(computed, graph_.outputs, runner.run(sample));
    }
    for (const bool by_zeros : {false, true}) {
      // State comes last, and in the same order on both sides.
      for (const TensorId input : backwards(graph_.inputs)) {
        for (const TensorId output : backwards(graph_.outputs)) {
          if (!may_pair(output, input)) continue;
          const bool is_idle = std::ranges::all_of(given[input], [](const Sketch& one) { return one.power == 0; });
          if (by_zeros ? is_idle : follows(given[input], computed[output])) join(output, input);
        }
      }
    }
  }

 private:
  static bool follows(const std::vector<Sketch>& inputs, const std::vector<Sketch>& outputs) {
    std::size_t found = 0;
    std::size_t live = 0;
    for (std::size_t at = 0; at < inputs.size(); ++at) {
      if (inputs[at].power == 0) continue;
      ++live;
      const auto is_source = [&](const Sketch& output) {
        return &output != &outputs[at] && inputs[at].matches(output);
      };
      found += std::ranges::any_of(outputs, is_source) ? 1 : 0;
    }
    return found > 0 && 2 * found >= live;
  }

  using Ports = std::vector<Signature::Port> Signature::*;

  std::vector<std::string> names_of(TensorId id, Ports ports) const {
    std::vector<std::string> names = {graph_.tensors[id].name};
    for (const Signature& signature : module_.signatures) {
      for (const Signature::Port& port : signature.*ports) {
        if (signature.graph == index_ && port.tensor == id) names.push_back(port.name);
      }
    }
    return names;
  }

  std::optional<TensorId> find_port(const std::vector<TensorId>& ids, Ports ports, const std::string& name) const {
    const auto found =
        std::ranges::find_if(ids, [&](TensorId id) { return std::ranges::count(names_of(id, ports), name) > 0; });
    return found != ids.end() ? std::optional(*found) : std::nullopt;
  }

  bool names_agree(TensorId output, TensorId input) const {
    for (const std::string& after : names_of(output, &Signature::outputs)) {
      for (const std::string& before : names_of(input, &Signature::inputs)) {
        const auto [stem_after, is_state_after] = stem_of(after);
        const auto [stem_before, is_state_before] = stem_of(before);
        if (!stem_after.empty() && stem_after == stem_before && (is_state_after || is_state_before)) return true;
      }
    }
    return false;
  }

  /// A cache may grow along an open axis.
  bool may_pair(TensorId output, TensorId input) const {
    const auto fits = [](std::int32_t a, std::int32_t b) { return a == b || a == kUnknownSize || b == kUnknownSize; };
    return output != input && is_activation(graph_, output) && is_activation(graph_, input) &&
           !paired_.contains(output) && !paired_.contains(input) &&
           std::ranges::equal(open_shape(graph_.tensors[output]), open_shape(graph_.tensors[input]), fits);
  }

  void join(TensorId output, TensorId input) {
    graph_.tensors[output].annotations.set(FedBack{input});
    paired_.insert({output, input});
  }

  const Module& module_;
  int index_;
  Graph& graph_;
  std::set<TensorId> paired_;
};

/// Samples with no state would calibrate all that is computed from it at 0.
Samples with_live_state(const Module& module, int index, const Samples& samples, int threads) {
  constexpr std::int64_t kMostSteps = 256;
  constexpr std::size_t kMostBytes = std::size_t{64} << 20;
  const Graph& graph = module.graphs[index];
  // From the position of an input to that of its output.
  std::map<std::size_t, std::size_t> sources;
  for (std::size_t output = 0; output < graph.outputs.size(); ++output) {
    if (const auto* state = graph.tensors[graph.outputs[output]].annotations.find<FedBack>())
      sources[std::ranges::find(graph.inputs, state->input) - graph.inputs.begin()] = output;
  }
  const std::int64_t steps = std::min(samples.count, kMostSteps);
  for (std::int64_t number = 0; number < steps && !sources.empty(); ++number) {
    const Sample sample = samples.at(number);
    std::erase_if(sources, [&](const auto& pair) { return Sketch(sample[pair.first]).power != 0; });
  }
  if (sources.empty()) return samples;

  const auto states = std::make_shared<std::vector<std::map<std::size_t, Bytes>>>(1);
  const auto with_state = [at = samples.at, states](std::int64_t number) {
    Sample sample = at(number);
    for (const auto& [input, values] : (*states)[number % states->size()]) {
      if (values.size() == sample[input].data.size()) sample[input].data = values;
    }
    return sample;
  };
  AnswerRunner runner(module, index, threads);
  for (std::size_t bytes = 0; std::ssize(*states) < steps && bytes < kMostBytes;) {
    const std::vector<Tensor> outputs = runner.run(with_state(std::ssize(*states) - 1));
    std::map<std::size_t, Bytes> next;
    for (const auto& [input, output] : sources) {
      // What runs away when it is fed back is no state.
      constexpr double kLargestPower = 1e12;
      if (!(Sketch(outputs[output]).power < kLargestPower)) return samples;
      bytes += (next[input] = outputs[output].data).size();
    }
    states->push_back(std::move(next));
  }
  return {samples.count, with_state, samples.number_of};
}

}  // namespace

ModuleSamples pair_state(Module& module, const ModuleSamples& samples, const QuantizeOptions& options) {
  ModuleSamples result = samples;
  std::set<int> entries = {0};
  for (const auto& entry : samples) entries.insert(entry.first);
  std::vector<bool> is_found(options.state.size());
  for (const int index : entries) {
    StatePairer pairer(module, index);
    for (std::size_t at = 0; at < is_found.size(); ++at) {
      if (in_module(module, [&] { return pairer.pair_stated(options.state[at]); })) is_found[at] = true;
    }
    pairer.pair_by_names();
    if (!samples.contains(index) || !has_integer_activations(options)) continue;
    pairer.pair_by_samples(samples.at(index), options.threads);
    result[index] = with_live_state(module, index, samples.at(index), options.threads);
  }
  for (std::size_t at = 0; at < is_found.size(); ++at) {
    in_module(module, [&] {
      require(is_found[at], "state: the model has no output {} with an input {}; 'hone inspect' lists their names",
              quote(options.state[at].output), quote(options.state[at].input));
    });
  }
  return result;
}

}  // namespace hone
