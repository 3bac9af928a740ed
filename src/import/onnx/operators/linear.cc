// Matrix products, and determinants.

#include <cmath>

#include "import/formulas/determinant.h"
#include "import/onnx/operator.h"

namespace hone::onnx {
namespace {

Term transposed_if(const Call& call, std::string_view attribute, const Term& x) {
  return call.flag(attribute) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
}

Term times(const Term& x, double factor) {
  if (factor == 1) return x;
  require(is_float(x.type()) || factor == std::trunc(factor), "integers times a fraction are not supported");
  return x * factor;
}

Term gemm(const Call& call) {
  const Term left = transposed_if(call, "transA", call[0]);
  const double alpha = call.real("alpha", 1);
  const Term addend = call[2] && call.real("beta", 1) != 0 ? times(call[2], call.real("beta", 1)) : Term();
  require(call[1].rank() == 2, "B must have rank 2");
  const bool is_layer = is_float(left.type()) && left.rank() > 1 && element_count(call[1].shape()) > 0;
  if (!is_layer) {
    const Term product = times(matmul(left, transposed_if(call, "transB", call[1])), alpha);
    return addend ? product + addend : product;
  }
  const Term weights = call.flag("transB") ? call[1] : transpose(call[1], {1, 0});
  if (addend && alpha == 1 && addend.shape() == Shape{weights.size(0)}) return dense(left, weights, addend);
  const Term product = times(dense(left, weights), alpha);
  return addend ? product + addend : product;
}

Term fused_matmul(const Call& call) {
  require(!call.flag("transBatchA") && !call.flag("transBatchB"), "transposed batches are not supported");
  return times(matmul(transposed_if(call, "transA", call[0]), transposed_if(call, "transB", call[1])),
               call.real("alpha", 1));
}

Term grouped_matmul(const Call& call) {
  const Term weights = gather(transposed_if(call, "transB", call[1]), call[2], 0);
  const Term product = squeeze(matmul(expand_dims(expand_dims(call[0], 1), 1), weights), {2});
  return call[3] ? product + gather(call[3], call[2], 0) : product;
}

Term einsum_as_stated(const Call& call) {
  require(call.texts("equation").size() == 1, "needs an attribute 'equation'");
  return einsum(call.texts("equation")[0], call.inputs);
}

/// ONNX Runtime's layers name an activation, and list its parameters.
Term activated(const Call& call, const Term& y, std::vector<float> parameters) {
  if (!call.has("activation")) return y;
  const std::string_view name = call.choice("activation", {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid",
                                                           "Clip", "Elu", "Softplus", "Softsign", "HardSwish"});
  parameters.resize(2);
  const Call applied = call.with({y}).with(name == "Clip" ? "min" : "alpha", Attribute{.floats = {parameters[0]}});
  return translate_as(name, applied.with(name == "Clip" ? "max" : "beta", Attribute{.floats = {parameters[1]}}));
}

Term fused_convolution(const Call& call) {
  const Term y = translate_as("Conv", call);
  return activated(call, call[3] ? y + call[3] : y, call.reals("activation_params"));
}

Term fused_gemm(const Call& call) {
  return activated(call, gemm(call), {call.real("activation_alpha", 0), call.real("activation_beta", 0)});
}

}  // namespace

Translations linear_translations() {
  return {{"MatMul", [](const Call& call) { return matmul(call[0], call[1]); }},
          {"Gemm", gemm},
          {"com.microsoft.FusedMatMul", fused_matmul},
          {"GroupedMatMul", grouped_matmul},
          {"Einsum", einsum_as_stated},
          {"com.microsoft.FusedGemm", fused_gemm},
          {"com.microsoft.FusedConv", fused_convolution},
          {"Det", [](const Call& call) { return determinant(call[0]); }}};
}

}  // namespace hone::onnx
