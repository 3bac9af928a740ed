// SVDF: each filter turns the input into one feature, remembers its last few, and weighs them over time. A unit sums
// `rank` filters.

#include "ops/recurrent/sequence.h"
#include "ops/reference/activation.h"
#include "ops/reference/dot.h"
#include "ops/reference/fixed_point.h"
#include "ops/reference/matrix_product.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

constexpr OptionKey<std::int32_t> kRank{"rank"};
enum Input : int { kData, kFeatureWeights, kTimeWeights, kBias, kState };

Shapes svdf_shape(const ShapeContext& context) {
  const Shape& data = context.shape(kData, 2);
  check_operand(context, kFeatureWeights, {kUnknownSize, data[1]});
  const std::int32_t filters = context.shape(kFeatureWeights)[0];
  check_operand(context, kTimeWeights, {filters, kUnknownSize});
  check_state(context, kState, data[0], static_cast<std::int32_t>(element_count(context.shape(kTimeWeights))));
  if (filters == kUnknownSize) return {{data[0], kUnknownSize}};
  const std::int32_t rank = context.option(kRank);
  require(rank > 0 && filters % rank == 0, "its rank {} does not divide its {} filters", rank, filters);
  if (context.has_input(kBias)) check_operand(context, kBias, {filters / rank});
  return {{data[0], filters / rank}};
}

struct Sizes {
  explicit Sizes(const NodeView& node)
      : batches(node.input(kData).shape[0]),
        depth(node.input(kData).shape[1]),
        filters(node.input(kTimeWeights).shape[0]),
        memory(node.input(kTimeWeights).shape[1]),
        units(node.output().shape[1]) {}

  /// Drops the oldest feature of each filter, and appends `feature(filter)`. Returns the batch's state.
  template <class T, class Feature>
  const T* remember(const Operands& io, int batch, const Feature& feature) const {
    T* state = io.state<T>(kState) + batch * filters * memory;
    std::copy(state + 1, state + filters * memory, state);
    for (int filter = 0; filter < filters; ++filter) state[(filter + 1) * memory - 1] = static_cast<T>(feature(filter));
    return state;
  }

  int batches;
  int depth;
  int filters;
  int memory;
  int units;
  /// The remembered features of one unit.
  int span = filters / units * memory;
};

Kernel float_svdf(const NodeView& node) {
  const Sizes size(node);
  const bool is_hybrid = node.input(kTimeWeights).type != DataType::kFloat32;
  return [size, product = MatrixProduct(node.input(kFeatureWeights), node.option(opt::asymmetric_inputs)),
          time_scale = is_hybrid ? node.input(kTimeWeights).scale() : 1.0F, features = std::vector<float>(size.filters),
          widened = std::vector<float>(is_hybrid ? node.input(kTimeWeights).elements() : 0),
          activation = node.option(opt::inner_activation)](const Operands& io) mutable {
    for (std::size_t index = 0; index < widened.size(); ++index) {
      widened[index] = time_scale * static_cast<float>(io.in<std::int8_t>(kTimeWeights)[index]);
    }
    const float* time = widened.empty() ? io.in<float>(kTimeWeights) : widened.data();
    for (int batch = 0; batch < size.batches; ++batch) {
      std::fill(features.begin(), features.end(), 0.0F);
      product.add(io.inputs[kFeatureWeights], io.in<float>(kData) + batch * size.depth, features.data());
      const auto* state = size.remember<float>(io, batch, [&](int filter) { return features[filter]; });
      float* results = io.out<float>() + batch * size.units;
      start_from_bias(io.in<float>(kBias), size.units, results);
      for (int unit = 0; unit < size.units; ++unit) {
        results[unit] += dot(state + unit * size.span, time + unit * size.span, size.span);
      }
      activate(activation, std::span(results, size.units));
    }
  };
}

/// As in LiteRT, the factors are worked out in float, and the output's range stands for the activation.
template <class T>
Kernel integer_svdf(const NodeView& node) {
  const Tensor& remembered = node.input(kState);
  return
      [size = Sizes(node), data_zero = node.input(kData).zero_point(),
       to_state =
           Multiplier::from(node.input(kData).scale() * node.input(kFeatureWeights).scale() / remembered.scale()),
       to_output = Multiplier::from(remembered.scale() * node.input(kTimeWeights).scale() / node.output().scale()),
       state_range = OutputRange(remembered, Activation::kNone), range = OutputRange(node.output(), Activation::kNone),
       zeros = std::vector<T>(Sizes(node).span, static_cast<T>(remembered.zero_point())),
       data = std::vector<std::int16_t>(node.input(kData).shape[1])](const Operands& io) mutable {
        const auto* bias = io.in<std::int32_t>(kBias);
        const auto* input = io.in<std::int8_t>(kData);
        auto* output = io.out<std::int8_t>();
        for (int batch = 0; batch < size.batches; ++batch) {
          for (std::int16_t& value : data) value = static_cast<std::int16_t>(*input++ - data_zero);
          const T* state = size.remember<T>(io, batch, [&](int filter) {
            const std::int8_t* weights = io.in<std::int8_t>(kFeatureWeights) + filter * size.depth;
            return state_range.store(to_state.apply(wrap(integer_dot(data.data(), weights, size.depth))));
          });
          const T* time = io.in<T>(kTimeWeights);
          for (int unit = 0; unit < size.units; ++unit, state += size.span, time += size.span) {
            using Partial = std::conditional_t<sizeof(T) == 1, std::int32_t, std::int64_t>;
            std::int64_t sum = (bias != nullptr ? bias[unit] : 0) + integer_dot<Partial>(state, time, size.span);
            if (state_range.zero_point != 0) sum -= integer_dot<Partial>(zeros.data(), time, size.span);
            *output++ = static_cast<std::int8_t>(range.store(to_output.apply(wrap(sum))));
          }
        }
      };
}

}  // namespace

[[gnu::cold]] std::vector<Operator> svdf_operators() {
  return {{.code = Op::SVDF,
           .options = {6, {{0, kRank}, {1, opt::inner_activation}, {2, opt::asymmetric_inputs}}},
           .inputs = {3, 5},
           .shape = svdf_shape,
           .variants = {{{f32}, {f32}, 1, float_svdf},
                        {{f32, i8 | u8, i8 | u8, f32}, {f32}, 2, float_svdf},
                        {{i8, i8, i16, i32, i16}, {i8}, 3, integer_svdf<std::int16_t>},
                        {{i8, i8, i8, i32, i8}, {i8}, 3, integer_svdf<std::int8_t>}},
           .traits = kSideEffects | kRecurrent,
           .min_version = [](const NodeView& node) { return node.option(opt::asymmetric_inputs) ? 4 : 1; },
           .multiply_adds = recurrent_multiply_adds}};
}

}  // namespace hone
