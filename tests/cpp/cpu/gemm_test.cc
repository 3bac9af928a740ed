// Each product of each instruction set against plain loops, over the whole range of its operands.

#include <bit>
#include <cmath>
#include <cstring>

#include "backends/cpu/cpu_backend.h"
#include "base/arithmetic.h"
#include "cpu/tuned_kernels.h"
#include "runtime/program.h"

namespace hone {
namespace {

/// The upper half of a float.
enum class BFloat16 : std::uint16_t {};

template <class T>
constexpr bool kIsReal = !std::is_integral_v<T>;

/// Reals are small integers, so that their sums are exact in any order. A quarter of the integers are the lowest.
template <class T>
std::vector<T> draw(std::size_t count, std::mt19937& random) {
  std::vector<T> values(count);
  for (T& value : values) {
    const auto bits = static_cast<std::uint32_t>(random());
    const auto real = static_cast<float>(bits % 31) - 15;
    if constexpr (std::is_same_v<T, BFloat16>) {
      value = static_cast<T>(std::bit_cast<std::uint32_t>(real) >> 16);
    } else if constexpr (kIsReal<T>) {
      value = real;
    } else {
      value = random() % 4 == 0 ? std::numeric_limits<T>::min() : static_cast<T>(bits);
    }
  }
  return values;
}

template <class T>
auto number(T value) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(value) << 16);
  } else {
    return +value;
  }
}

template <class T>
const std::byte* bytes_of(const std::vector<T>& values) {
  return reinterpret_cast<const std::byte*>(values.data());
}

template <class Pixel, class Weight>
void check_product(const cpu::KernelTable& kernels, const cpu::Gemm& gemm, unsigned seed) {
  using Sum = std::conditional_t<kIsReal<Pixel>, float, std::uint32_t>;
  constexpr int kGroup = 4 / sizeof(Pixel);
  std::mt19937 random(seed);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  const int count = up_to(seed % 4 == 0 ? 40 : 9);
  const int channels = up_to(kernels.lanes * kernels.panel_vectors);
  const int width = round_up(channels, kernels.lanes);
  const int runs = up_to(3);
  const int groups = round_up(up_to(seed % 3 == 0 ? 40 : 9), gemm.group_multiple);

  // Windows overlap, and are evenly spaced in every other case.
  const int spacing = up_to(7);
  const auto image = draw<Pixel>(7 * count + runs * (groups * kGroup + 5) + 2, random);
  const auto weights = draw<Weight>(runs * groups * kGroup * width, random);
  const auto starts = draw<Sum>(width, random);
  std::vector<int> corners;
  std::vector<const std::byte*> pixels;
  for (int pixel = 0; pixel < count; ++pixel) {
    corners.push_back(pixel * spacing + up_to(seed % 8 < 4 ? 1 : 2));
    pixels.push_back(bytes_of(image) + corners.back() * sizeof(Pixel));
  }
  const int run_step = groups * kGroup + 5;
  std::vector<std::ptrdiff_t> offsets(runs);
  for (int run = 0; run < runs; ++run) offsets[run] = run * run_step * static_cast<int>(sizeof(Pixel));

  const cpu::FloatClamp clamp{-500, 700};
  const int together = gemm.groups_together * kGroup;
  std::vector<Sum> want(count * width);
  for (int pixel = 0; pixel < count; ++pixel) {
    for (int channel = 0; channel < (kIsReal<Pixel> ? channels : width); ++channel) {
      Sum sum = starts[channel];
      for (int index = 0; index < runs * groups * kGroup; ++index) {
        const Pixel value = image[corners[pixel] + index / (groups * kGroup) * run_step + index % (groups * kGroup)];
        sum += number(value) * number(weights[(index / together * width + channel) * together + index % together]);
      }
      if constexpr (kIsReal<Pixel>) sum = std::clamp(sum, clamp.low, clamp.high);
      want[pixel * width + channel] = sum;
    }
  }

  std::vector<Sum> got(want.size());
  gemm.run({.pixels = pixels.data(),
            .pixel_count = count,
            .run_offsets = offsets.data(),
            .run_count = runs,
            .run_groups = groups,
            .starts = bytes_of(starts),
            .weights = bytes_of(weights),
            .channels = channels,
            .output = {reinterpret_cast<std::byte*>(got.data()), 4 * width},
            .clamp = clamp,
            .upcoming = bytes_of(weights)});
  ASSERT_EQ(got, want) << count << " pixels, " << channels << " channels, " << runs << " runs of " << groups;
}

template <class Pixel, class Weight>
void check_product(const InstructionSet& set, cpu::Gemm cpu::MatrixKernels::*product) {
  if ((set.kernels.*product).run == nullptr) GTEST_SKIP() << "the instruction set has no such product";
  for (int seed = 0; seed < 4 * set.cases && !testing::Test::HasFailure(); ++seed)
    check_product<Pixel, Weight>(set.kernels, set.kernels.*product, seed);
}

TEST_P(TunedKernels, MultiplyFloats) { check_product<float, float>(GetParam(), &cpu::MatrixKernels::gemm_float); }

TEST_P(TunedKernels, MultiplyAnyInt16AndWrap) {
  check_product<std::int16_t, std::int16_t>(GetParam(), &cpu::MatrixKernels::gemm_int16);
  check_product<std::int16_t, std::int8_t>(GetParam(), &cpu::MatrixKernels::gemm_int16_by_int8);
}

TEST_P(TunedKernels, MultiplyAnyBytesWithoutSaturating) {
  if (GetParam().kernels.has_signed_pixels)
    return check_product<std::int8_t, std::int8_t>(GetParam(), &cpu::MatrixKernels::gemm_int8);
  check_product<std::uint8_t, std::int8_t>(GetParam(), &cpu::MatrixKernels::gemm_int8);
}

TEST_P(TunedKernels, MultiplyBFloat16) {
  check_product<BFloat16, BFloat16>(GetParam(), &cpu::MatrixKernels::gemm_bfloat16);
}

TEST_P(TunedKernels, RoundToTheNearestBFloat16WithTiesToEven) {
  if (GetParam().kernels.floats_to_bfloat16 == nullptr) GTEST_SKIP() << "the instruction set has no bfloat16";
  const std::vector<float> floats = {1, 0x1.01p0F, 0x1.03p0F, 0x1.01001p0F, -0x1.FFp0F, INFINITY, 5};
  std::vector<std::uint16_t> got(floats.size());
  GetParam().kernels.floats_to_bfloat16({bytes_of(floats), 0}, {reinterpret_cast<std::byte*>(got.data()), 0}, {1, 6});
  EXPECT_THAT(got, testing::ElementsAre(0x3F80, 0x3F80, 0x3F82, 0x3F81, 0xC000, 0x7F80, 0));
}

std::vector<float> run_once(const Module& module, const Backend& backend, const std::vector<std::byte>& input,
                            bool may_round, int threads) {
  Session session = Session::of(module, backend, threads);
  session.may_round = may_round;
  Program program(session);
  std::ranges::copy(input, program.input(0).bytes().begin());
  program.run();
  std::vector<float> output(program.output(0).bytes().size() / sizeof(float));
  std::memcpy(output.data(), program.output(0).bytes().data(), program.output(0).bytes().size());
  return output;
}

/// Floats that bfloat16 holds exactly.
std::vector<std::byte> truncated(std::span<const std::byte> floats) {
  std::vector<std::byte> result(floats.begin(), floats.end());
  for (std::size_t index = 0; index < result.size(); index += 4) result[index] = result[index + 1] = std::byte{0};
  return result;
}

TEST_P(TunedKernels, RoundOnlyTheOperandsAndOnlyIfAllowedTo) {
  const CpuBackend backend(GetParam().kernels);
  bool rounded = false;
  for (int seed = 0; seed < GetParam().cases / 2 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomNet net(DataType::kFloat32, seed);
    Module module = net.finish({net.convolution(net.image())});
    std::vector<std::byte> input = net.random_bytes(module.main().tensors[module.main().inputs[0]]);
    const std::vector<float> fast = run_once(module, backend, input, true, 1);
    EXPECT_EQ(run_once(module, backend, input, true, 3), fast);
    rounded |= fast != run_once(module, backend, input, false, 1);

    input = truncated(input);
    for (Tensor& tensor : module.main().tensors) {
      if (tensor.data.size() > 0) tensor.data = Bytes(truncated(tensor.data.as<std::byte>()));
    }
    EXPECT_THAT(run_once(module, backend, input, true, 1),
                testing::Pointwise(testing::FloatNear(1e-3F), run_once(module, backend, input, false, 1)));
  }
  EXPECT_EQ(rounded, GetParam().kernels.gemm_bfloat16.run != nullptr);
}

}  // namespace
}  // namespace hone
