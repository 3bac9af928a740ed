// Holds quantised models against the float one, on some samples of one graph.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/module.h"
#include "hone/compiler.h"
#include "quantize/mending/measures.h"
#include "quantize/samples.h"

namespace hone {

/// Of one run.
struct Work {
  double multiply_adds = 0;
  /// Those that are written.
  double values = 0;

  /// In multiply-adds.
  double with_values_at(double cost) const { return 1 + multiply_adds + cost * values; }
};

/// With fewer samples, none is held out.
inline constexpr std::int64_t kLeastToHoldOut = 16;

class Judge {
 public:
  /// Runs the float model on as many samples as `budget` multiply-adds allow.
  Judge(const Module& original, int graph, const Samples& samples, double budget, const QuantizeOptions& options);

  /// Chooses samples to keep from calibration, and returns their numbers among `samples`. None if those are few, or if
  /// their order matters. Most are spread evenly. The others are those that give each output its extremes, since new
  /// inputs will go past the ranges as these do.
  std::vector<std::int64_t> hold_out();

  /// Where samples are held out, each figure is the worse of that on them and that on all.
  std::vector<Measure> measure(const Module& quantized) const;

  int graph() const { return graph_; }
  const Samples& samples() const { return samples_; }
  std::int64_t held_out_count() const { return held_out_count_; }
  const Work& work() const { return work_; }

  /// For each element of a float output on one of samples(): by how much the losses grow with its squared error.
  std::vector<float> weights(std::int64_t sample, std::size_t output) const;

 private:
  struct Answer {
    std::vector<float> values;
    Shape shape;
    /// Of each value; empty if the output is one piece.
    std::vector<std::uint8_t> parts;
    /// Integers that are no magnitudes are compared as they are stored.
    Bytes stored;
  };

  std::vector<std::size_t> extreme_samples() const;
  void choose_measures(const Graph& graph, std::size_t output, std::vector<std::string> parts);
  std::vector<std::string> find_unseen_parts(std::size_t output);
  bool holds_whole_numbers(std::size_t output, int part) const;
  bool holds_class_scores(std::size_t output) const;
  bool holds_detections(std::size_t output, int part) const;
  static LossTerms compare(const Measure& measure, const Answer& expected, const Answer& actual);

  int graph_;
  const QuantizeOptions& options_;
  Work work_;
  Samples samples_;
  /// Of samples_, among those that were given.
  std::vector<std::int64_t> numbers_;
  bool may_hold_out_;
  std::int64_t given_count_;
  /// Only of those that are spread evenly.
  std::vector<bool> is_held_out_;
  std::int64_t held_out_count_ = 0;
  /// By sample and output.
  std::vector<std::vector<Answer>> expected_;
  /// With no figures yet, and the mean signal of each.
  std::vector<Measure> measures_;
  std::vector<double> signals_;
};

}  // namespace hone
