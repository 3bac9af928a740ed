// Attention beside layers that round to 8 bits. Each query's result is held to a sum in doubles.

#include <cmath>
#include <limits>
#include <random>

#include "backends/cpu/attention/int16_head.h"
#include "backends/cpu/cpu_backend.h"
#include "cpu/drawn_graph.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/option_keys.h"
#include "runtime/program.h"

namespace hone {
namespace {

constexpr float kMasked = -std::numeric_limits<float>::infinity();

struct OneHead {
  OneHead(unsigned seed, int query_count, int key_count, int key_depth, int values_depth)
      : queries(query_count), keys(key_count), depth(key_depth), value_depth(values_depth) {
    std::mt19937 random(seed);
    const auto draw = [&](int count) {
      std::vector<float> drawn(count);
      for (float& number : drawn) number = std::normal_distribution<float>()(random);
      return drawn;
    };
    query = draw(queries * depth);
    key = draw(keys * depth);
    value = draw(keys * value_depth);
  }

  template <class Hides>
  void hide(const Hides& hides) {
    mask.clear();
    for (int at = 0; at < queries * keys; ++at) mask.push_back(hides(at / keys, at % keys) ? kMasked : 0);
  }

  Module module() const {
    DrawnGraph g(DataType::kFloat32, 0);
    const TensorId left = g.input({1, queries, depth});
    const TensorId right = g.input({1, keys, depth});
    const TensorId mixed = g.input({1, keys, value_depth});
    TensorId scores = g.op(Op::BATCH_MATMUL, {left, right}, Options().set(opt::adjoint_right, true));
    scores = g.op(Op::MUL, {scores, g.number(scale)});
    if (!mask.empty()) scores = g.op(Op::ADD, {scores, g.graph.add(make_constant("", {1, queries, keys}, mask))});
    const TensorId shares = g.op(Op::SOFTMAX, {scores}, Options().set(opt::beta, 1.0F));
    const TensorId result = g.op(Op::BATCH_MATMUL, {shares, mixed});
    Tensor weights{.type = weight_type, .shape = {4, depth}};
    if (weight_type == DataType::kInt8) weights.quantization = {{0.01F}, {0}};
    g.graph.outputs = {result, g.op(Op::FULLY_CONNECTED, {left, g.constant(weights)})};
    return {.graphs = {g.graph}};
  }

  std::vector<float> run(const cpu::KernelTable& kernels, int threads) {
    const Module whole = module();
    const CpuBackend backend(kernels);
    Program program(Session::of(whole, backend, threads));
    for (int index = 0; const auto* input : {&query, &key, &value})
      std::ranges::copy(std::as_bytes(std::span(*input)), program.input(index++).bytes().begin());
    program.run();
    program.profile([&](const StepInfo& step) { kernel = step.operators == "ATTENTION" ? step.kernel : kernel; });
    const Bytes result = program.output(0).as_constant();
    return {result.as<float>().begin(), result.as<float>().end()};
  }

  std::vector<double> truth(int row) const {
    std::vector<double> scores(keys);
    for (int at = 0; at < keys * depth; ++at)
      scores[at / depth] += double{query[row * depth + at % depth]} * key[at] * scale;
    for (int at = 0; at < keys && !mask.empty(); ++at) scores[at] += mask[row * keys + at];
    const double peak = std::ranges::max(scores);
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - peak);
    std::vector<double> result(value_depth);
    for (int at = 0; at < keys * value_depth; ++at)
      result[at % value_depth] += scores[at / value_depth] / total * value[at];
    return result;
  }

  /// Of all results, in decibels below them. Those that should not be finite must not be.
  double noise(const cpu::KernelTable& kernels) {
    const std::vector<float> got = run(kernels, 1);
    const std::vector<float> shared = run(kernels, 3);
    EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(got)), std::as_bytes(std::span(shared))));
    double shares = 0;
    for (int row = 0; row < queries; ++row) {
      double signal = 1e-300;
      double error = 0;
      for (int at = row * value_depth; const double want : truth(row)) {
        const float own = got[at++];
        EXPECT_EQ(std::isfinite(own), std::isfinite(want)) << row;
        signal += std::isfinite(want) ? want * want : 0;
        error += std::isfinite(want) ? (own - want) * (own - want) : 0;
      }
      shares += error / signal / queries;
    }
    return -10 * std::log10(shares);
  }

  int queries;
  int keys;
  int depth;
  int value_depth;
  float scale = 0.2F;
  DataType weight_type = DataType::kInt8;
  std::vector<float> query;
  std::vector<float> key;
  std::vector<float> value;
  std::vector<float> mask;
  std::string kernel;
};

TEST_P(TunedKernels, AttendInInt16WithFarLessNoiseThanBytesHave) {
  const cpu::KernelTable& kernels = GetParam().kernels;
  if (kernels.attention.int16.weigh == nullptr) GTEST_SKIP() << "it attends in floats";
  for (int seed = 0; seed < std::max(GetParam().cases / 8, 4); ++seed) {
    SCOPED_TRACE(seed);
    DrawnGraph g(DataType::kFloat32, seed);
    OneHead head(seed, g.between(80, 150), g.between(80, seed % 3 == 0 ? 450 : 130), g.between(1, 70),
                 g.between(8, 70));
    head.scale = g.one_in(3) ? 0.001F : g.one_in(2) ? 0.2F : 2;
    const int first = g.between(1, 20);
    if (seed % 4 == 1) head.hide([&](int /*query*/, int key) { return key < first || key >= head.keys - 2 * first; });
    if (seed % 4 == 2) head.hide([&](int query, int key) { return key > query; });
    if (seed % 4 == 3) head.hide([&](int query, int key) { return std::abs(key - query / 2) > first; });
    EXPECT_GT(head.noise(kernels), 50);
    EXPECT_EQ(head.kernel, "int16-attention");
  }
}

TEST_P(TunedKernels, KeepAHugeTokenFromTheQueriesThatDoNotSeeIt) {
  for (const float size : {1e4F, 1e12F, 1e25F}) {
    OneHead head(1, 81, 90, 24, 16);
    head.hide([](int /*query*/, int key) { return key == 40; });
    for (int at = 0; at < 24; ++at) head.key[40 * 24 + at] *= size;
    for (int at = 0; at < 16; ++at) head.value[40 * 16 + at] *= size;
    EXPECT_GT(head.noise(GetParam().kernels), 50) << size;
  }
}

TEST_P(TunedKernels, AttendInFloatsToWhatInt16CannotHold) {
  OneHead head(2, 81, 90, 24, 16);
  head.query[30] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_GT(head.noise(GetParam().kernels), 50);
  head.value[3] = std::numeric_limits<float>::infinity();
  EXPECT_GT(head.noise(GetParam().kernels), 100);
  head = OneHead(2, 81, 90, 24, 16);
  for (float& value : head.value) value *= 1e-22F;
  EXPECT_GT(head.noise(GetParam().kernels), 100);
}

TEST_P(TunedKernels, AttendInFloatsInAFloatModel) {
  OneHead head(3, 81, 90, 24, 16);
  head.weight_type = DataType::kFloat32;
  EXPECT_GT(head.noise(GetParam().kernels), 100);
  EXPECT_EQ(head.kernel, "attention");
}

TEST_P(TunedKernels, MultiplySmallInt16Exactly) {
  const cpu::KernelTable& kernels = GetParam().kernels;
  if (kernels.gemm_small_int16 == nullptr) GTEST_SKIP() << "it has only the plain product";
  for (int seed = 0; seed < GetParam().cases / 2; ++seed) {
    DrawnGraph g(DataType::kFloat32, seed);
    const int rows = g.between(10, 23);
    const int groups = g.between(22, 60);
    const int channels = kernels.lanes * g.between(2, 4);
    const auto draw = [&](int count, int largest) {
      std::vector<std::int16_t> drawn(count);
      for (auto& number : drawn)
        number = static_cast<std::int16_t>(g.one_in(2)   ? g.between(-largest, largest)
                                           : g.one_in(2) ? largest
                                                         : -largest);
      return drawn;
    };
    const std::vector<std::int16_t> values = draw(2 * rows * groups, 8000);
    const std::vector<std::int16_t> weights = draw(2 * groups * channels, 24767);
    const std::vector<std::int16_t> starts = draw(2 * channels, 32767);
    std::vector<const std::byte*> pixels(rows);
    for (int row = 0; row < rows; ++row)
      pixels[row] = std::as_bytes(std::span(values).subspan(2L * row * groups)).data();
    const std::ptrdiff_t offset = 0;
    std::vector<std::byte> want(4UL * rows * channels);
    std::vector<std::byte> got = want;
    cpu::GemmCall call{pixels.data(),
                       rows,
                       &offset,
                       1,
                       groups,
                       std::as_bytes(std::span(starts)).data(),
                       std::as_bytes(std::span(weights)).data(),
                       channels,
                       {want.data(), 4L * channels}};
    kernels.gemm_int16.run(call);
    call.output.data = got.data();
    cpu::multiply_small_int16(call, kernels);
    EXPECT_TRUE(got == want) << seed;
  }
}

}  // namespace
}  // namespace hone
