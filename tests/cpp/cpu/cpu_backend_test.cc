// Every instruction set against the reference kernels, which the Python tests hold to LiteRT's.

#include "backends/cpu/cpu_backend.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <limits>
#include <set>

#include "backends/cpu/instruction_sets.h"
#include "backends/reference/reference_backend.h"
#include "cpu/avx512_model.h"
#include "cpu/random_net.h"
#include "runtime/program.h"

namespace hone {
namespace {

using Buffers = std::vector<std::vector<std::byte>>;

Buffers run_twice(Program& program, const Buffers& inputs) {
  for (std::size_t index = 0; index < inputs.size(); ++index)
    std::ranges::copy(inputs[index], program.input(index).bytes().begin());
  program.run();
  program.run();  // Now on scratch memory that is no longer zero.
  Buffers outputs;
  for (std::size_t index = 0; index < program.graph().outputs.size(); ++index) {
    outputs.emplace_back(program.output(index).bytes().begin(), program.output(index).bytes().end());
  }
  return outputs;
}

/// The largest difference, relative to the largest value or to 1, the size of what is summed.
float distance(const Bytes& got, const Bytes& want) {
  float largest = 1;
  float worst = 0;
  for (std::size_t index = 0; index < want.as<float>().size(); ++index) {
    const float difference = std::abs(got.as<float>()[index] - want.as<float>()[index]);
    if (std::isnan(difference)) return std::numeric_limits<float>::infinity();
    largest = std::max(largest, std::abs(want.as<float>()[index]));
    worst = std::max(worst, difference);
  }
  return worst / largest;
}

struct InstructionSet {
  std::string name;
  cpu::KernelTable kernels;
  int cases;
};

void PrintTo(const InstructionSet& set, std::ostream* stream) { *stream << set.name; }

std::vector<InstructionSet> instruction_sets() {
  const char* factor = std::getenv("HONE_TEST_FACTOR");
  const int times = factor != nullptr ? std::stoi(factor) : 1;
  std::vector<InstructionSet> sets = {{"modelled_avx512", cpu::modelled_avx512_kernels(), 40 * times},
                                      {"modelled_avx512_vnni", cpu::modelled_avx512_vnni_kernels(), 40 * times}};
  for (const cpu::KernelTable& kernels : cpu::available_kernels()) sets.push_back({kernels.name, kernels, 120 * times});
  return sets;
}

class TunedKernels : public testing::TestWithParam<InstructionSet> {
 protected:
  /// Draws nets in each type. `kernel` must be among those that ran, or the test would prove nothing of it.
  template <class Draw>
  void check(const std::string& kernel, const Draw& draw,
             const std::vector<DataType>& types = {DataType::kFloat32, DataType::kInt8, DataType::kUInt8}) {
    for (const DataType type : types) {
      used_.clear();
      for (int seed = 0; seed < GetParam().cases && !HasFailure(); ++seed) {
        SCOPED_TRACE(fmt::format("{}, seed {}", type_name(type), seed));
        RandomNet net(type, seed);
        const Module module = net.finish(draw(net));
        Buffers inputs;
        for (const TensorId id : module.main().inputs) inputs.push_back(net.random_bytes(module.main().tensors[id]));
        compare(module, inputs, type);
      }
      EXPECT_THAT(used_, testing::Contains(kernel));
    }
  }

 private:
  void compare(const Module& module, const Buffers& inputs, DataType type) {
    const CpuBackend backend(GetParam().kernels);
    Program reference(Session::of(module, reference_backend()));
    Program alone(Session::of(module, backend));
    Program shared(Session::of(module, backend, 3));
    for (const StepInfo& step : alone.profile()) used_.insert({step.kernel, step.operators});
    const Buffers want = run_twice(reference, inputs);
    const Buffers got = run_twice(alone, inputs);
    EXPECT_TRUE(run_twice(shared, inputs) == got) << "three threads give other bits than one";
    for (std::size_t index = 0; index < want.size(); ++index) {
      if (type == DataType::kFloat32) {
        EXPECT_LE(distance(Bytes(got[index]), Bytes(want[index])), 1e-4F) << "output " << index;
      } else {
        EXPECT_TRUE(got[index] == want[index]) << "output " << index;
      }
    }
  }

  std::set<std::string> used_;
};

TEST_P(TunedKernels, ConvolveAsTheReferenceDoes) {
  check("gemm", [](RandomNet& net) { return std::vector{net.convolution(net.image())}; });
}

TEST_P(TunedKernels, ConvolveDepthwiseAsTheReferenceDoes) {
  check("depthwise", [](RandomNet& net) { return std::vector{net.depthwise(net.image())}; });
}

TEST_P(TunedKernels, ConnectFullyAsTheReferenceDoes) {
  check("gemm", [](RandomNet& net) { return std::vector{net.fully_connected(net.image())}; });
}

TEST_P(TunedKernels, ConvolveTransposedAsTheReferenceDoes) {
  check("gemm", [](RandomNet& net) {
    return std::vector{net.transposed_convolution(
        net.input({net.between(1, 2), net.between(1, 9), net.between(1, 9), net.between(1, 20)}))};
  });
}

TEST_P(TunedKernels, MultiplyByIntegerWeightsAsTheReferenceDoes) {
  check("hybrid", [](RandomNet& net) { return std::vector{net.hybrid(net.image())}; }, {DataType::kFloat32});
}

TEST_P(TunedKernels, MultiplyMatricesAsTheReferenceDoes) {
  check("gemm", [](RandomNet& net) { return std::vector{net.elementwise(net.matmul(net.image()))}; },
        {DataType::kFloat32});
}

TEST_P(TunedKernels, TakeTheSoftmaxAsTheReferenceDoes) {
  check("softmax", [](RandomNet& net) { return std::vector{net.softmax(net.image())}; }, {DataType::kFloat32});
}

TEST_P(TunedKernels, PoolAsTheReferenceDoes) {
  check("pool", [](RandomNet& net) { return std::vector{net.pool(net.image())}; });
}

TEST_P(TunedKernels, AverageAsTheReferenceDoes) {
  check("mean", [](RandomNet& net) { return std::vector{net.mean(net.image())}; });
}

TEST_P(TunedKernels, MapElementsAsTheReferenceDoes) {
  check("elementwise", [](RandomNet& net) { return std::vector{net.elementwise(net.image())}; });
}

TEST_P(TunedKernels, TakeThePaddingBeforeAConvolution) {
  check("PAD+CONV_2D", [](RandomNet& net) {
    const TensorId padded = net.pad(net.image());
    return std::vector{net.one_in(2) ? net.convolution(padded) : net.depthwise(padded)};
  });
}

TEST_P(TunedKernels, FuseChainsAndStillGiveInnerOutputs) {
  check("gemm", [](RandomNet& net) {
    constexpr std::array kLayers = {&RandomNet::convolution, &RandomNet::depthwise, &RandomNet::pool, &RandomNet::mean};
    std::vector<TensorId> outputs;
    TensorId tensor = net.image();
    for (int layers = 0; layers < 2; ++layers) {
      tensor = (net.*kLayers[net.between(0, kLayers.size() - 1)])(tensor);
      for (int links = net.between(0, 3); links > 0; --links) {
        if (net.one_in(6)) outputs.push_back(tensor);
        tensor = net.elementwise(tensor);
      }
    }
    outputs.push_back(tensor);
    return outputs;
  });
}

TEST_P(TunedKernels, KeepTheLogisticRightAtTheEndsOfTheFloats) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::vector<float> input = {-kInfinity, -1e30F, -100, -20, 0, 20, 100, 1e30F, kInfinity, std::nanf("")};
  std::vector<float> output(input.size());
  const cpu::Source source{std::as_bytes(std::span(input)).data(), 0};
  GetParam().kernels.map_floats({source, source, false, {std::as_writable_bytes(std::span(output)).data(), 0}, {1, 10}},
                                cpu::FloatFunction::kLogistic, {});
  EXPECT_THAT(output, testing::ElementsAre(0, 0, 0, testing::FloatNear(2.0611536e-9F, 1e-14F), 0.5F, 1, 1, 1, 1,
                                           testing::IsNan()));
}

INSTANTIATE_TEST_SUITE_P(Each, TunedKernels, testing::ValuesIn(instruction_sets()), testing::PrintToStringParamName());

}  // namespace
}  // namespace hone
