// The passes, by the file that defines them. optimize.cc has the table that orders them.
#pragma once

#include <string>

#include "graph/module.h"
#include "passes/rewriter.h"
#include "passes/scope.h"

namespace hone {

/// Is offered the last node of its pattern, and returns whether it rewrote it.
using Rule = bool(Rewriter& rewriter, const NodeView& node, const Scope& scope);
/// Returns the number of its rewrites.
using GraphPass = int(Graph& graph, std::span<const TensorId> kept, const Scope& scope);
using ModulePass = void(Module& module, const std::string& argument);

// rules/identities.cc
Rule remove_identity;     ///< f(x) -> x, where f changes nothing.
Rule use_reshape;         ///< f(x) -> reshape(x), where f leaves each element in its place.
Rule use_plain_operator;  ///< PADV2 of zeros -> PAD; SPLIT_V into equal parts -> SPLIT; INT64 paddings -> INT32.

// rules/reshapes.cc
Rule merge_reshapes;   ///< reshape(reshape(x)) -> reshape(x)
Rule forward_reshape;  ///< f(reshape(x)) -> reshape(f(x)), for an elementwise f.
Rule absorb_reshape;   ///< Into a FULLY_CONNECTED that flattens anyway, or the keep_dims of a reduction.
/// shape(x) -> shape(f(x)), for an elementwise f that is the only other reader, so that f may be folded.
GraphPass forward_shapes;

// rules/transposes.cc
Rule merge_transposes;   ///< transpose(transpose(x)) -> transpose(x), also with a reshape between them.
Rule forward_transpose;  ///< f(transpose(x), constants) -> transpose(f(x, constants)), for an elementwise f.
Rule absorb_transpose;   ///< Into a BATCH_MATMUL, the weights of a FULLY_CONNECTED, or a SHAPE.
Rule gather_shuffle;     ///< The channel shuffle of NCHW -> GATHER, which works in any layout.

// rules/arithmetic.cc
Rule merge_affine;      ///< (x * a + b) * c + d -> x * (a * c) + (b * c + d)
Rule merge_quotient;    ///< (a / x) * b -> (a * b) / x, and a / (x * b) -> (a / b) / x.
Rule fuse_roots;        ///< pow(x, 2 or 0.5 or -0.5) -> its own operator, and x / sqrt(y) -> x * rsqrt(y).
Rule fuse_clamps;       ///< min(max(x, 0), 6) -> relu6(x), and likewise for the other ReLUs.
Rule fuse_activation;   ///< relu(f(x)) -> f(x) with a fused activation.
Rule fuse_softmax;      ///< exp(x - max(x)) / its sum -> softmax(x)
Rule fold_broadcast;    ///< f(broadcast_to(x), y) -> f(x, y)
Rule merge_reductions;  ///< mean(mean(x)) -> mean(x)

// rules/layers.cc
Rule use_fully_connected;  ///< matmul(x, constant) -> fully_connected(x, constant')
Rule fold_scale;           ///< layer(x, w, b) * c -> layer(x, w * c, b * c)
Rule fold_shift;           ///< layer(x, w, b) + c -> layer(x, w, b + c)
Rule fold_input_scale;     ///< layer(x * c, w) -> layer(x, w * c)
Rule fold_input_shift;     ///< fully_connected(x + c, w, b) -> fully_connected(x, w, b + w c)
Rule fold_preactivation;   ///< conv(relu(x * g + b), w) -> conv(relu(x + b / g), w * g), for g > 0.
Rule look_up_rows;         ///< fully_connected(one_hot(i), w) -> gather(w', i)
Rule merge_layers;         ///< fully_connected(x, v) + fully_connected(x, w) -> fully_connected(x, v + w)
Rule share_gelu_layer;     ///< y * (1 + erf(z)) -> 2 gelu(y), where the layer of z is that of y over sqrt(2).

// rules/windows.cc
Rule merge_padding;        ///< pad(pad(x)) -> pad(x)
Rule fold_padding;         ///< conv(pad(x), VALID) -> conv(x, SAME), where SAME pads the same cells.
Rule pad_pool_with_zeros;  ///< max_pool(padv2(relu(x), c)) -> max_pool(pad(relu(x))), for c <= 0.
Rule fold_dilation;        ///< batch_to_space(conv(space_to_batch(x))) -> a dilated conv(x)
Rule fold_crop;            ///< slice(transpose_conv(x)) -> transpose_conv(x, SAME), where SAME crops the same cells.

// rules/respellings.cc
Rule decompose;        ///< HARD_SWISH, SOFTMAX, x - c or a FULLY_CONNECTED of computed weights, in other operators.
Rule use_depthwise;    ///< x * scales + shifts -> a 1 x 1 DEPTHWISE_CONV_2D
Rule expand_constant;  ///< A constant that is broadcast gets the whole shape.
Rule shuffle_weights;  ///< Asks for SHUFFLED16x1FLOAT32.
Rule fuse_rope;        ///< x * cos + concat(-x2, x1) * sin -> ROPE
GraphPass unroll_lstm;

// rules/departures.cc
Rule remove_rounding;         ///< fake_quant(x) and dequantize(quantize(x)) -> x; quantize(quantize(x)) -> quantize(x).
Rule remove_second_rounding;  ///< Of two pairs of QUANTIZE and DEQUANTIZE with different types, the second goes.
Rule remove_gather_guard;     ///< Negative indices are no longer wrapped.
Rule make_gamma_positive;     ///< A batch norm's scales become at least 1e-10.
ModulePass make_inputs_nhwc;
ModulePass make_outputs_nhwc;
ModulePass fix_batch;
/// The argument is names of tensors, between commas.
ModulePass change_outputs;

// merge_common.cc
GraphPass merge_common_nodes;
GraphPass merge_constants;

// lower_custom_operators.cc
GraphPass resolve_custom;
GraphPass fold_custom;

// Each in the file of its name.
GraphPass move_transposes;
GraphPass fuse_formulas;
ModulePass fuse_bcq;

}  // namespace hone
