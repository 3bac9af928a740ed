#include "tools/evaluate/evaluate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parse_number.h"
#include "base/text.h"
#include "formats/samples/values.h"
#include "tools/compare/trial.h"
#include "tools/data/class_scores.h"
#include "tools/data/input_files.h"
#include "tools/data/labels.h"
#include "tools/data/load_image.h"
#include "tools/data/pixel_inputs.h"
#include "tools/data/stored_labels.h"
#include "tools/evaluate/truth.h"
#include "tools/package/package.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

/// Wilson's interval, which unlike the standard error does not vanish at 0% and 100%.
Rate rate_of(std::int64_t hits, std::int64_t samples) {
  constexpr double kZ = 1.959964;
  const auto count = static_cast<double>(samples);
  const double value = static_cast<double>(hits) / count;
  const double pull = kZ * kZ / count;
  const double centre = (value + pull / 2) / (1 + pull);
  const double half_width = std::sqrt(pull * value * (1 - value) + pull * pull / 4) / (1 + pull);
  return {value, std::abs(centre - value) + half_width};
}

/// The flags may name inputs and outputs that only the first model has.
std::vector<Module> open_models(const EvaluateRequest& request) {
  std::vector<Module> modules;
  for (const std::string& path : request.models) {
    try {
      modules.push_back(with_warnings(open_path(path, request.import)));
    } catch (const Error&) {
      if (modules.empty()) throw;
      modules.push_back(with_warnings(open_path(path, {})));
    }
  }
  return modules;
}

/// Whether its inputs are as they were in training, which is how arrays are saved.
bool has_original_inputs(const Module& module) {
  for (std::size_t position = 0; position < module.main().inputs.size(); ++position) {
    const Tensor form = input_form(module, 0, position);
    if (holds_quantized_values(form) || folded_into(form) != nullptr) return false;
  }
  return true;
}

/// Samples, and the model whose inputs they are.
struct Feed {
  const Module* module = nullptr;
  Samples samples;
};

/// For the first model that the data fits, preferring those with their original inputs.
Feed open_feed(std::span<const Module> modules, const DataRequest& data, const Host& host) {
  std::string first_reason;
  for (const bool is_original : {true, false}) {
    for (const Module& module : modules) {
      if (has_original_inputs(module) != is_original) continue;
      try {
        return {&module, open_data(module, data, host, true).at(0)};
      } catch (const Error& error) {
        if (first_reason.empty()) first_reason = error.what();
      }
    }
  }
  fail("{}", first_reason);
}

/// Each model reads pictures in its own size and layout. Any other data is adapted to it.
Samples samples_for(const Module& module, const Feed& feed, const DataRequest& data, Host host) {
  if (&module == feed.module) return feed.samples;
  if (std::ranges::all_of(feed.samples.at(0), is_from_image)) {
    host.warn = [](std::string_view /*given before*/) {};
    return in_module(module, [&] { return open_data(module, data, host, true).at(0); });
  }
  return {feed.samples.count,
          [all = feed.samples, sources = match_inputs({feed.module}, {&module})](std::int64_t number) {
            const Sample given = all.at(number);
            Sample sample;
            for (const std::size_t source : sources) sample.push_back(given[source]);
            return sample;
          }};
}

std::filesystem::path find_class_folder(const Module& module, const DataRequest& data) {
  const std::vector<InputName> names = input_names(module, 0);
  for (const std::string& argument : data.arguments) {
    const InputName* name = find_name(names, argument);
    std::filesystem::path path = argument.substr(name == nullptr ? 0 : name->name.size() + 1);
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) return path;
  }
  fail("--truth must give the classes, unless the data is a folder with a subfolder for each");
}

bool is_one_row(const Tensor& output) {
  return looks_like_scores(output) && std::cmp_equal(output.elements(), class_count(output.shape));
}

/// One model's turn. Its memory is given back before the next.
class Classifier {
 public:
  Classifier(const Module& module, const EngineOptions& engine)
      : module_(module), trial_({&module}, module.main().outputs, {engine}) {}

  /// Settles which output has the scores. Returns its name.
  std::string choose_output(const Sample& sample, const Host& host) {
    const std::vector<Tensor> outputs = trial_.run(sample);
    const auto scores = std::ranges::find_if(outputs, is_one_row);
    if (scores == outputs.end()) {
      std::vector<std::string> forms;
      for (const Tensor& output : outputs)
        forms.push_back(quote(output.name) + " " + format_type(output.type, output.shape));
      fail("{}: no output is one row of class scores; it has {}", module_.source,
           forms.empty() ? "none" : join(forms, ", "));
    }
    if (std::ranges::count_if(outputs, is_one_row) > 1) {
      host.warn(fmt::format("{}: output {} is taken for the class scores; --outputs chooses another", module_.source,
                            quote(scores->name)));
    }
    position_ = scores - outputs.begin();
    shape_ = scores->shape;
    return scores->name;
  }

  std::vector<std::size_t> top_five(const Sample& sample) {
    const Tensor scores = trial_.run(sample)[position_];
    require(scores.shape == shape_,
            "{}: output {} has shape {} for one sample and {} for another, so it is no class scores", module_.source,
            quote(scores.name), to_string(shape_), to_string(scores.shape));
    return top_of(values_of(scores), 5);
  }

  std::size_t position() const { return position_; }
  std::int64_t scores() const { return element_count(shape_); }

  void check_classes(const std::string& output, const Truth& truth) const {
    const std::int64_t count = scores();
    const std::string has = fmt::format("output {} of {} has {} scores", quote(output), module_.source, count);
    require(truth.class_count == 0 || std::cmp_equal(truth.class_count, count),
            "{}: it has {} classes, but {}; give class numbers, or for subfolders --labels", truth.source.string(),
            truth.class_count, has);
    const auto past = std::ranges::find_if(truth.classes, [&](std::int32_t number) { return number >= count; });
    if (past != truth.classes.end()) {
      fail("{}: sample {} has class {}, but {}, and classes count from 0", truth.source.string(),
           past - truth.classes.begin(), *past, has);
    }
  }

 private:
  const Module& module_;
  Trial trial_;
  std::size_t position_ = 0;
  Shape shape_;
};

/// The model's own, or else those of another that has as many.
std::vector<std::string> labels_among(std::span<const Module> modules, const Module& own, const Classifier& classifier,
                                      const Host& host) {
  std::vector<std::string> labels = stored_labels(own, classifier.position(), host);
  for (const Module& module : modules) {
    for (std::size_t output = 0; output < module.main().outputs.size(); ++output) {
      if (std::ssize(labels) != classifier.scores() && &module != &own) labels = stored_labels(module, output, host);
    }
  }
  return std::ssize(labels) == classifier.scores() ? labels : std::vector<std::string>();
}

/// Nobody asked for these labels, so numbers stay numbers, and subfolders with other names count in their order.
Truth truth_with_stored_labels(const std::filesystem::path& source, std::vector<std::string> labels,
                               std::int64_t count) {
  const bool is_folder = std::filesystem::is_directory(source);
  const auto is_number = [](const std::string& label) { return parse_number<double>(label).has_value(); };
  if (!is_folder && std::ranges::any_of(labels, is_number)) labels.clear();
  try {
    return read_truth(source, labels, count);
  } catch (const Error&) {
    if (labels.empty() || !is_folder) throw;
    return read_truth(source, {}, count);
  }
}

std::string format_rate(const Rate& rate) {
  return fmt::format("{:>5.1f}% +-{:<4.1f}", 100 * rate.value, 100 * rate.margin);
}

}  // namespace

Evaluation evaluate_models(const EvaluateRequest& request, const Host& host) {
  const std::vector<Module> modules = open_models(request);
  const Feed feed = open_feed(modules, request.data, host);
  const std::int64_t count = feed.samples.count;
  const std::filesystem::path source =
      request.truth.empty() ? find_class_folder(*feed.module, request.data) : request.truth;
  const std::optional<Labels> labels = request.labels.empty() ? std::nullopt : std::optional(Labels(request.labels));
  std::vector<Samples> samples;
  for (const Module& module : modules) samples.push_back(samples_for(module, feed, request.data, host));

  Evaluation evaluation{.samples = count};
  std::vector<std::size_t> first_choices;
  for (std::size_t index = 0; index < modules.size(); ++index) {
    Classifier classifier(modules[index], request.engine);
    const std::string output = classifier.choose_output(samples[index].at(0), host);
    const Truth truth =
        labels ? read_truth(source, labels->for_scores(classifier.scores()), count)
               : truth_with_stored_labels(source, labels_among(modules, modules[index], classifier, host), count);
    classifier.check_classes(output, truth);
    std::int64_t top1 = 0;
    std::int64_t top5 = 0;
    std::int64_t agreed = 0;
    for (std::int64_t number = 0; number < count; ++number) {
      if (host.progress)
        host.progress("evaluating", static_cast<std::int64_t>(index) * count + number, std::ssize(modules) * count);
      const std::vector<std::size_t> choices = classifier.top_five(samples[index].at(number));
      const auto right = static_cast<std::size_t>(truth.classes[number]);
      if (index == 0) first_choices.push_back(choices[0]);
      top1 += choices[0] == right ? 1 : 0;
      top5 += std::ranges::count(choices, right);
      agreed += choices[0] == first_choices[number] ? 1 : 0;
    }
    evaluation.models.push_back({request.models[index], output, rate_of(top1, count), rate_of(top5, count)});
    if (index > 0) evaluation.models.back().agreement = rate_of(agreed, count);
  }
  return evaluation;
}

std::string format_evaluation(const Evaluation& evaluation) {
  const auto row = [&](const std::string& top1, const std::string& top5, const std::string& same,
                       const std::string& model) {
    return fmt::format("{:<15}{:<15}{}{}\n", top1, top5,
                       evaluation.models.size() > 1 ? fmt::format("{:<15}", same) : "", model);
  };
  std::string text = row(" top-1", " top-5", " same top-1", "model");
  for (const ModelAccuracy& model : evaluation.models) {
    text += row(format_rate(model.top1), format_rate(model.top5), model.agreement ? format_rate(*model.agreement) : "",
                printable(model.model));
  }
  return text +
         fmt::format("\nOn {}. +- is the sampling error, at 95% confidence.\n", count_of(evaluation.samples, "sample"));
}

}  // namespace hone::tools
