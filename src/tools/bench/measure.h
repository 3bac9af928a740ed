// `hone bench`: times a model on files, or on seeded random inputs. All times are in milliseconds.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hone/engine.h"
#include "import/import_options.h"
#include "runtime/program.h"
#include "tools/data/image_options.h"

namespace hone::tools {

struct BenchRequest {
  std::filesystem::path model;
  ImportOptions import;
  /// As match_input_files() takes them. With none, the inputs are random.
  std::vector<std::string> inputs;
  ImageOptions images;
  /// 0 means as many as fill a second, and at least five.
  int runs = 0;
  bool profile = false;
  EngineOptions engine;
};

struct Timing {
  std::size_t runs = 0;
  double min = 0;
  double p10 = 0;
  double median = 0;
  double p90 = 0;
  double max = 0;
};

struct StepProfile {
  StepInfo step;
  double median = 0;
  double share_of_run = 0;
  /// Of the peak of all the threads' cores; nothing for a step without multiply-adds.
  std::optional<double> share_of_peak;
};

struct Benchmark {
  std::string model;
  std::string backend;
  /// Empty unless the backend is "cpu".
  std::string instruction_set;
  int threads = 1;
  Precision precision = Precision::kExact;
  /// Reading the file, planning and packing the weights.
  double load = 0;
  double first_run = 0;
  Timing run;
  std::size_t arena_bytes = 0;
  /// The most that the process held in memory at once.
  std::size_t peak_memory_bytes = 0;
  /// Those whose reference kernels take over a twentieth of a run, with their shares.
  std::map<std::string, double> slow_operators;
  std::optional<std::vector<StepProfile>> profile;
};

/// `times` is not empty.
Timing summarize_times(std::vector<double> times);

Benchmark benchmark(const BenchRequest& request);

}  // namespace hone::tools
