#include "cpu/tuned_kernels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <random>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/instruction_sets.h"
#include "backends/reference/reference_backend.h"
#include "cpu/avx512_model.h"
#include "cpu/avx_vnni_model.h"
#include "runtime/program.h"

namespace hone {
namespace {

constexpr int kUsualCases = 120;

using Buffers = std::vector<std::vector<std::byte>>;

Buffers run(Program& program, const Buffers& inputs, int times) {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    // For another shape they repeat.
    const std::span<std::byte> target = program.input(index).bytes();
    for (std::size_t at = 0; at < target.size(); ++at) target[at] = inputs[index][at % inputs[index].size()];
  }
  for (; times > 0; --times) program.run();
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

void expect_close(const Module& module, const Buffers& got, const Buffers& want) {
  // One layer's rounding is multiplied by the next, so several have the tolerance of a model.
  const auto layers = std::ranges::count_if(
      module.main().nodes, [](const Node& node) { return node.op == Op::CONV_2D || node.op == Op::DEPTHWISE_CONV_2D; });
  const float tolerance = layers > 2 ? 5e-4F : 1e-4F;
  for (std::size_t index = 0; index < want.size(); ++index) {
    ASSERT_EQ(got[index].size(), want[index].size());
    if (module.main().tensors[module.main().outputs[index]].type == DataType::kFloat32 && got[index] != want[index]) {
      EXPECT_LE(distance(Bytes(got[index]), Bytes(want[index])), tolerance) << "output " << index;
    } else {
      EXPECT_TRUE(got[index] == want[index]) << "output " << index;
    }
  }
}

/// One size of the inputs becomes another: wherever it stands, or in one place, so that an operand is broadcast anew.
Shapes other_shapes(Shapes shapes, std::mt19937& random) {
  Shape& shape = shapes[random() % shapes.size()];
  if (shape.empty()) return shapes;
  std::int32_t& size = shape[random() % shape.size()];
  const std::int32_t before = size;
  size = std::array{
      shape.size() < 4 || &size == shape.data() ? 0 : 1, 1, 1, 1, 2, 3, before + 1, before + 9}[random() % 8];
  if (const std::int32_t after = size; random() % 2 == 0) {
    for (Shape& each : shapes) std::ranges::replace(each, before, after);
  }
  return shapes;
}

/// What was compiled for some shapes must hold for others, and then for the first again.
void compare_after_reshapes(const Module& module, const Backend& backend, const Buffers& inputs, const Buffers& want,
                            unsigned seed) {
  Shapes first;
  for (const TensorId id : module.main().inputs) first.push_back(module.main().tensors[id].shape);
  std::mt19937 random(seed);
  for (int attempt = 0; attempt < 6; ++attempt) {
    const Shapes shapes = other_shapes(first, random);
    Buffers other_want;
    try {
      Program reference(Session::of(module, reference_backend()), {.input_shapes = shapes});
      other_want = run(reference, inputs, 1);
    } catch (const Error&) {
      continue;
    }
    SCOPED_TRACE(testing::PrintToString(shapes));
    Program program(Session::of(module, backend), {.input_shapes = seed % 2 == 0 ? shapes : first});
    for (int turn = 0; turn < 2; ++turn) {
      program.reshape(turn == 0 ? shapes : first);
      expect_close(module, run(program, inputs, 1), turn == 0 ? other_want : want);
    }
    return;
  }
}

std::vector<InstructionSet> instruction_sets() {
  const char* factor = std::getenv("HONE_TEST_FACTOR");
  const auto cases = [&](int usual) { return static_cast<int>(usual * (factor != nullptr ? std::stod(factor) : 1)); };
  std::vector<InstructionSet> sets;
  for (const cpu::KernelTable& kernels : cpu::available_kernels())
    sets.push_back({kernels.name, kernels, cases(kUsualCases)});
#ifdef __x86_64__
  if (sets.size() > 1)
    sets.push_back({"modelled_avx_vnni", cpu::modelled_avx_vnni_kernels(sets[1].kernels), cases(40)});
  sets.push_back({"modelled_avx512", cpu::modelled_avx512_kernels(), cases(40)});
  sets.push_back({"modelled_avx512_vnni", cpu::modelled_avx512_vnni_kernels(), cases(40)});
  sets.push_back({"modelled_amx", cpu::modelled_amx_kernels(), cases(40)});
#endif
  return sets;
}

}  // namespace

void expect_same_answers(const Module& got, const Module& want, const Buffers& inputs) {
  Program first(Session::of(got, reference_backend()));
  Program second(Session::of(want, reference_backend()));
  expect_close(want, run(first, inputs, 1), run(second, inputs, 1));
}

void PrintTo(const InstructionSet& set, std::ostream* stream) { *stream << set.name; }

void TunedKernels::check(const std::string& kernel, const std::function<std::vector<TensorId>(RandomNet&)>& draw,
                         const std::vector<DataType>& types) {
  for (const DataType type : types) {
    std::set<std::string> used;
    // With few cases, as under an emulator, it can take some more to meet the kernel.
    for (int seed = 0; seed < (used.contains(kernel) ? GetParam().cases : kUsualCases) && !HasFailure(); ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", type_name(type), seed));
      RandomNet net(type, seed);
      const Module module = net.finish(draw(net));
      Buffers inputs;
      for (const TensorId id : module.main().inputs) inputs.push_back(net.random_bytes(module.main().tensors[id]));
      used.merge(compare(module, inputs));
    }
    EXPECT_THAT(used, testing::Contains(kernel));
  }
}

std::set<std::string> TunedKernels::compare(const Module& module, const Buffers& inputs) {
  const CpuBackend backend(GetParam().kernels);
  Program reference(Session::of(module, reference_backend()));
  Program alone(Session::of(module, backend));
  Program shared(Session::of(module, backend, 3));
  // The second run is on scratch memory that is no longer zero. The slow reference repeats it only to move its state.
  const bool has_state = std::ranges::any_of(module.main().tensors, &Tensor::is_variable);
  const Buffers want = run(reference, inputs, has_state ? 2 : 1);
  const Buffers got = run(alone, inputs, 2);
  EXPECT_TRUE(run(shared, inputs, 2) == got) << "three threads give other bits than one";
  expect_close(module, got, want);
  // Reshapes depend little on the instruction set, so each takes a part of the cases.
  const auto seed = static_cast<unsigned>(inputs[0].size() + module.main().nodes.size() + GetParam().name.size());
  if (!has_state && seed % 3 == 0 && std::ranges::none_of(inputs, &std::vector<std::byte>::empty))
    compare_after_reshapes(module, backend, inputs, want, seed);
  std::set<std::string> used;
  alone.profile([&](const StepInfo& step) { used.insert({step.kernel, step.operators}); });
  return used;
}

INSTANTIATE_TEST_SUITE_P(Each, TunedKernels, testing::ValuesIn(instruction_sets()), testing::PrintToStringParamName());

}  // namespace hone
