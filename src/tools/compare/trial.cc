#include "tools/compare/trial.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <future>
#include <random>
#include <set>

#include "backends/backends.h"
#include "base/text.h"
#include "formats/samples/values.h"
#include "quantize/runners.h"
#include "tools/data/pixel_inputs.h"
#include "tools/data/sample_sets.h"

namespace hone::tools {
namespace {

bool has_loop(const Module& module) {
  return std::ranges::any_of(
      module.graphs, [](const Graph& graph) { return std::ranges::count(graph.nodes, Op::WHILE, &Node::op) > 0; });
}

Bytes stored_as(const Tensor& form, std::span<const double> values) {
  std::vector<std::byte> bytes(form.byte_size());
  store_real_values(values, form, bytes);
  return Bytes(std::move(bytes));
}

/// `given` as a value of `input`.
Tensor adapt(const Tensor& given, Tensor input) {
  const std::vector<Relayout> moves = find_relayouts(given.shape, open_shape(input));
  require(!moves.empty(), "input {} takes {}, which {} does not fit", quote(input.name), to_string(open_shape(input)),
          to_string(given.shape));
  const Shape moved = relayout(given.shape, moves[0]);
  if (moved.size() == input.shape.size() && !input.signature.empty()) input.shape = moved;
  if (moves[0] == Relayout::kNone && given.type == input.type && given.quantization == input.quantization) {
    input.data = given.data;
  } else {
    in_context([&] { return "input " + quote(input.name); },
               [&] { input.data = stored_as(input, relayout(values_of(given), given.shape, moves[0])); });
  }
  return input;
}

/// The inputs of `entry`, narrowed to what `other` takes too.
std::vector<Tensor> input_forms(const Entry& entry, const Entry* other) {
  std::vector<Tensor> forms;
  while (forms.size() < entry.graph().inputs.size())
    forms.push_back(input_form(*entry.module, entry.index, forms.size()));
  if (other == nullptr) return forms;
  const std::vector<std::size_t> sources = match_inputs(entry, *other);
  for (std::size_t position = 0; position < sources.size(); ++position) {
    Tensor& form = forms[sources[position]];
    const Tensor twin = input_form(*other->module, other->index, position);
    if (folded_into(twin) != nullptr) form.annotations.set(*folded_into(twin));
    const bool has_same_scale = folded_into(form) == nullptr || folded_into(twin) != nullptr;
    if (has_same_scale && is_float(form.type) && !is_float(twin.type) && twin.quantization.scales.size() <= 1) {
      form.type = twin.type;
      form.quantization = twin.quantization;
    }
    const std::vector<Relayout> moves = find_relayouts(open_shape(twin), open_shape(form));
    if (moves.empty() || form.signature.size() != twin.shape.size()) continue;
    const Shape sizes = relayout(open_shape(twin), moves[0]);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] != kUnknownSize) form.shape[axis] = form.signature[axis] = sizes[axis];
    }
  }
  return forms;
}

/// An open first axis gets `batch`, and any other `length`: in every input, or only in the first, since the open axis
/// of a recurrent state is its batch.
Shapes sized(std::span<const Tensor> forms, std::int32_t batch, std::int32_t length, bool only_first) {
  Shapes shapes;
  for (const Tensor& form : forms) {
    Shape shape = open_shape(form);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_batch = (axis == 0 && shape.size() > 1) || (only_first && !shapes.empty());
      if (shape[axis] == kUnknownSize) shape[axis] = is_batch ? batch : length;
    }
    shapes.push_back(std::move(shape));
  }
  return shapes;
}

double total_elements(const Shapes& shapes) {
  double total = 0;
  for (const Shape& shape : shapes) {
    double count = 1;
    for (const std::int32_t size : shape) count *= size;
    total += count;
  }
  return total;
}

/// A decoder's mask is as long as its cache and its new tokens together. Any input with few of its shape may be that.
std::vector<Shapes> with_joined_lengths(std::span<const Tensor> forms, std::int32_t length) {
  constexpr std::ptrdiff_t kMostAlike = 4;
  constexpr std::size_t kMostTries = 32;
  std::set<std::int32_t> token_counts = {length};
  for (const Tensor& form : forms) {
    const bool may_be_tokens = form.shape.size() == 2 || (form.shape.size() == 3 && is_float(form.type));
    if (may_be_tokens && open_shape(form)[1] > 0) token_counts.insert(form.shape[1]);
  }
  std::vector<Shapes> tries;
  for (std::size_t position = 0; position < forms.size() && tries.size() < kMostTries; ++position) {
    const Shape sizes = open_shape(forms[position]);
    const auto is_alike = [&](const Tensor& other) { return open_shape(other) == sizes; };
    if (sizes.size() < 2 || sizes.back() != kUnknownSize || std::ranges::count_if(forms, is_alike) > kMostAlike)
      continue;
    for (const std::int32_t tokens : token_counts)
      tries.emplace_back(sized(forms, 1, length, false))[position].back() = to_size(std::int64_t{length} + tokens);
  }
  return tries;
}

std::vector<Shapes> shapes_to_try(std::span<const Tensor> forms) {
  // A batch of two shows more than one of one, but is only worth its time for a small input.
  constexpr double kMostElements = 1 << 22;
  constexpr double kMostBatchedElements = 1 << 15;
  std::vector<Shapes> tries;
  const auto add = [&](Shapes shapes) {
    if (std::ranges::find(tries, shapes) == tries.end()) tries.push_back(std::move(shapes));
  };
  constexpr std::int32_t kCacheLength = 4;
  constexpr std::array kLengths = {32, 64, 256, 224, 512, 16000, 2};
  for (const std::int32_t length : kLengths) {
    for (const std::int32_t batch : {2, 1, length}) {
      for (const bool only_first : {false, true}) {
        Shapes shapes = sized(forms, batch, length, only_first);
        if (total_elements(shapes) <= (batch == 1 ? kMostElements : kMostBatchedElements)) add(std::move(shapes));
      }
    }
    if (length != kLengths[0]) continue;
    for (Shapes& shapes : with_joined_lengths(forms, kCacheLength)) {
      if (total_elements(shapes) <= kMostElements) add(std::move(shapes));
    }
  }
  Shapes stated;
  for (const Tensor& form : forms) stated.push_back(form.shape);
  add(std::move(stated));
  return tries;
}

/// What plain integers are: ids and masks take 0 and 1 alike; a divisor or a count may need 1, and an index 0.
enum class Integers { kMixed, kOnes, kZeros };

bool is_plain_integer(const Tensor& form) {
  const bool holds_pixels = is_8_bit(form.type) && form.shape.size() >= 3;
  return !is_float(form.type) && form.type != DataType::kComplex64 && !form.is_quantized() && !holds_pixels;
}

/// Uses the generator's raw bits, so that every machine draws the same.
Tensor draw(Tensor form, std::pair<double, double> range, Integers integers, std::mt19937& generator) {
  const bool is_complex = form.type == DataType::kComplex64;
  std::vector<double> values(form.elements() * (is_complex ? 2 : 1));
  for (double& value : values) value = static_cast<double>(generator() >> 8U) * 0x1p-24;
  if (is_plain_integer(form)) {
    const double fixed = integers == Integers::kOnes ? 1 : 0;
    for (double& value : values) value = integers == Integers::kMixed ? std::round(value) : fixed;
    // A mask of zeros alone would hide the rest.
    if (integers == Integers::kMixed && values.size() > 1) values[0] = 1;
  } else if (is_float(form.type) || is_complex) {
    if (folded_into(form) != nullptr) range = {0, 255};
    for (double& value : values) value = range.first + value * (range.second - range.first);
  } else {
    const IntegerRange limits = integer_range(element_size(form.type) > 2 ? DataType::kInt16 : form.type);
    for (double& value : values) value = limits.lowest + std::floor(value * (limits.highest - limits.lowest + 1));
  }
  std::vector<std::byte> bytes(form.byte_size());
  store_values(values, is_complex ? DataType::kFloat32 : form.type, bytes);
  form.data = Bytes(std::move(bytes));
  return form;
}

std::vector<Sample> try_samples(Trial& trial, std::span<const Tensor> forms, Integers integers) {
  std::vector<Sample> all;
  std::vector<Sample> finite;
  std::mt19937 generator(static_cast<std::uint32_t>(integers));
  // The wide range reaches the bends of RELU6 and its like, and the positive one suits logarithms and roots.
  for (const std::pair<double, double>& range : {std::pair{-1.0, 1.0}, {0.0, 1.0}, {-8.0, 8.0}}) {
    Sample& sample = all.emplace_back();
    for (const Tensor& form : forms) sample.push_back(draw(form, range, integers, generator));
    if (all_finite(trial.run(sample))) finite.push_back(sample);
  }
  return finite.empty() ? all : finite;
}

/// Other sizes would each take as long to fail.
class EndlessLoop : public Error {
 public:
  using Error::Error;
};

}  // namespace

std::vector<double> values_of(const Tensor& tensor) {
  if (tensor.type == DataType::kComplex64) return stored_values(DataType::kFloat32, tensor.data.view());
  return real_values(tensor, tensor.data.view());
}

bool all_finite(std::span<const Tensor> tensors) {
  return std::ranges::all_of(tensors, [](const Tensor& tensor) {
    return !is_float(tensor.type) || std::ranges::all_of(values_of(tensor), [](double x) { return std::isfinite(x); });
  });
}

Trial::Trial(const Entry& entry, std::vector<TensorId> read, TrialOptions options)
    : module_(std::make_shared<Module>(*entry.module)),
      index_(entry.index),
      read_(std::move(read)),
      options_(std::move(options)),
      session_(open_session(*module_, options_.engine)) {
  seed_random_nodes(*module_);
  for (std::size_t position = 0; position < graph().inputs.size(); ++position)
    graph().tensors[graph().inputs[position]] = input_form(*module_, index_, position);
}

void Trial::cut(TensorId id) {
  Tensor input = graph().tensors[id];
  input.annotations.erase<Normalization>();
  if (std::exchange(input.size_depends_on_data, false)) input.signature.assign(input.shape.size(), kUnknownSize);
  const TensorId added = graph().add(std::move(input));
  graph().inputs.push_back(added);
  for (Node& node : graph().nodes) std::ranges::replace(node.inputs, id, added);
}

void run_within(std::optional<Seconds> loop_limit, Program& program, const Session& session) {
  if (!loop_limit || !has_loop(*session.module)) return program.run();
  std::future<void> run = std::async(std::launch::async, [&] { program.run(); });
  if (run.wait_for(*loop_limit) == std::future_status::timeout) session.cancelled->store(true);
  try {
    run.get();
  } catch (const Interruption&) {
    throw EndlessLoop(
        fmt::format("{}: a WHILE did not end in {:.0f} seconds", session.module->source, loop_limit->count()));
  }
  session.cancelled->store(false);
}

std::vector<Tensor> Trial::run(std::span<const Tensor> inputs) {
  std::vector<Tensor> adapted;
  Shapes shapes;
  for (const Tensor& given : inputs) {
    const Tensor& input = graph().tensors[graph().inputs[adapted.size()]];
    adapted.push_back(in_module(*module_, [&] { return adapt(on_scale_of(input, given), input); }));
    shapes.push_back(adapted.back().shape);
  }
  if (!program_) {
    std::set<TensorId> kept(read_.begin(), read_.end());
    for (const TensorId id : graph().outputs) kept.erase(id);
    program_ = std::make_unique<Program>(
        session_, ProgramOptions{.graph = index_, .input_shapes = shapes, .kept = {kept.begin(), kept.end()}});
  } else if (shapes != shapes_) {
    program_->reshape(shapes);
  }
  shapes_ = shapes;
  for (std::size_t position = 0; position < adapted.size(); ++position) {
    std::ranges::copy(adapted[position].data.view(), program_->input(position).bytes().begin());
  }
  run_within(options_.loop_limit, *program_, session_);
  std::vector<Tensor> results;
  for (const TensorId id : read_) {
    const Value& value = *program_->find(id);
    const Tensor& form = graph().tensors[id];
    results.push_back({.name = form.name,
                       .type = form.type,
                       .shape = value.shape(),
                       .quantization = form.quantization,
                       .data = value.as_constant()});
  }
  return results;
}

Samples draw_samples(const Entry& entry, const EngineOptions& engine, const Entry* other) {
  std::vector<Tensor> forms = input_forms(entry, other);
  const bool has_integers = std::ranges::any_of(forms, is_plain_integer);
  Trial trial(entry, entry.graph().outputs, {engine, kDrawnLoopLimit});
  std::string first_reason;
  for (const Shapes& shapes : shapes_to_try(forms)) {
    for (std::size_t position = 0; position < forms.size(); ++position) forms[position].shape = shapes[position];
    for (const Integers integers : {Integers::kMixed, Integers::kOnes, Integers::kZeros}) {
      try {
        return samples_in(try_samples(trial, forms, integers));
      } catch (const EndlessLoop&) {
        throw;
      } catch (const Error& error) {
        if (first_reason.empty()) first_reason = error.what();
      }
      if (!has_integers) break;
    }
  }
  fail("{}", first_reason);
}

}  // namespace hone::tools
