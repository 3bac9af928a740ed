// Runs the cases and the benchmark of a kit on the OpenCL device, and needs only Hone's runtime library to do so.
// The truth is the reference backend, which the other tests hold to LiteRT.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>

#include "hone/engine.h"
#include "hone/error.h"

namespace {

namespace fs = std::filesystem;

constexpr double kTolerance = 5e-4;
constexpr double kFastTolerance = 0.1;

std::vector<fs::path> models_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".tflite") paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

/// On the inputs that lie beside the model, or else on seeded ones.
hone::Engine run_once(const fs::path& path, const hone::EngineOptions& options, const char* kernels = "") {
  ::setenv("HONE_OPENCL_KERNELS", kernels, 1);
  hone::Engine engine(hone::Model::load(path), options);
  std::ifstream stored(fs::path(path).replace_extension(".inputs"), std::ios::binary);
  std::mt19937 generator;
  for (std::size_t position = 0; position < engine.inputs().size(); ++position) {
    const std::span<std::byte> input = engine.input(position);
    if (stored.read(reinterpret_cast<char*>(input.data()), std::ssize(input))) continue;
    if (engine.inputs()[position].type != hone::DataType::kFloat32) continue;
    for (float& value : std::span(reinterpret_cast<float*>(input.data()), input.size() / sizeof(float)))
      value = std::uniform_real_distribution<float>(-1, 1)(generator);
  }
  engine.run();
  return engine;
}

/// The largest over the outputs, each relative to its largest value.
double distance(const hone::Engine& actual, const hone::Engine& expected) {
  double worst = 0;
  for (std::size_t position = 0; position < expected.outputs().size(); ++position) {
    const std::span<const std::byte> ours = actual.output(position);
    const std::span<const std::byte> truth = expected.output(position);
    if (std::ranges::equal(ours, truth)) continue;
    if (expected.outputs()[position].type != hone::DataType::kFloat32 || ours.size() != truth.size()) return HUGE_VAL;
    double error = 0;
    double largest = 1e-30;
    for (std::size_t at = 0; at < truth.size() / sizeof(float); ++at) {
      const double a = reinterpret_cast<const float*>(ours.data())[at];
      const double b = reinterpret_cast<const float*>(truth.data())[at];
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      if (!std::isfinite(a - b)) return HUGE_VAL;
      error = std::max(error, std::abs(a - b));
    }
    for (const float value : std::span(reinterpret_cast<const float*>(truth.data()), truth.size() / sizeof(float)))
      largest = std::isfinite(value) ? std::max<double>(largest, std::abs(value)) : largest;
    worst = std::max(worst, error / largest);
  }
  return worst;
}

int failures_in_cases(const fs::path& folder) {
  const std::vector<fs::path> cases = models_in(folder);
  int failures = cases.empty() ? 1 : 0;
  for (const fs::path& path : cases) {
    for (const char* kernels : {"", "plain"}) {
      try {
        const double error =
            distance(run_once(path, {.backend = "opencl"}, kernels), run_once(path, {.backend = "reference"}));
        if (error <= kTolerance) continue;
        std::cout << "FAILED " << path.stem().string() << " " << kernels << ": off by " << error << "\n";
      } catch (const hone::Error& error) {
        std::cout << "FAILED " << path.stem().string() << " " << kernels << ": " << error.what() << "\n";
      }
      ++failures;
    }
  }
  std::cout << cases.size() << " cases, each on the tiled and the plain kernels: " << failures << " failed\n\n";
  return failures;
}

double median_milliseconds(hone::Engine& engine) {
  constexpr double kMilliseconds = 500;
  std::vector<double> times;
  double total = 0;
  while (total < kMilliseconds) {
    const auto start = std::chrono::steady_clock::now();
    engine.run();
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    total += times.back();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

int failures_in_benchmark(const fs::path& folder) {
  int failures = 0;
  std::cout.precision(3);
  std::cout
      << "| model | cpu ms | plain ms | tiled ms | fast ms | error | fast error |\n|---|--:|--:|--:|--:|--:|--:|\n";
  for (const fs::path& path : models_in(folder)) {
    hone::EngineOptions options{.backend = "opencl"};
    hone::Engine cpu = run_once(path, {});
    hone::Engine plain = run_once(path, options, "plain");
    hone::Engine tiled = run_once(path, options);
    options.precision = hone::Precision::kFast;
    hone::Engine fast = run_once(path, options);
    std::cout << "| " << path.stem().string();
    for (hone::Engine* engine : {&cpu, &plain, &tiled, &fast}) std::cout << " | " << median_milliseconds(*engine);
    const bool holds = distance(tiled, cpu) <= kTolerance && distance(fast, cpu) <= kFastTolerance;
    std::cout << " | " << distance(tiled, cpu) << " | " << distance(fast, cpu) << (holds ? "" : " FAILED") << " |\n"
              << std::flush;
    failures += holds ? 0 : 1;
  }
  return failures;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) throw hone::Error("give the folder of a kit; scripts/test-gpu does");
  const fs::path kit = arguments[1];
  // Without a device, every case would fail alike.
  run_once(models_in(kit / "models").at(0), {.backend = "opencl"});
  const int failures = failures_in_cases(kit / "cases");
  return failures + failures_in_benchmark(kit / "models") == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
