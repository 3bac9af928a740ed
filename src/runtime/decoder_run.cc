#include "runtime/decoder_run.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/arithmetic.h"
#include "base/float16.h"

namespace hone {
namespace {

/// Pages of a cache that no token has reached cost nothing.
constexpr std::int32_t kLeastCapacity = 512;
/// Tokens in one run. More would gain little, and the arena grows with them; so do the logits, where all are made.
constexpr std::size_t kChunkTokens = 256;
constexpr std::size_t kChunkLogits = std::size_t{8} << 20;
constexpr std::array<std::int32_t, 1> kOneToken = {0};

DecoderPorts ports_of(const Module& module) {
  return in_module(module, [&] {
    return in_context([] { return "it is no language model"; }, [&] { return DecoderPorts(module.main()); });
  });
}

}  // namespace

DecoderRun::DecoderRun(const Session& session)
    : module_(session.module),
      ports_(ports_of(*module_)),
      context_length_(in_module(*module_, [&] { return context_length_of(*module_); }).value_or(kUnstatedContext)),
      cache_length_(ports_.has_capacity ? std::min(kLeastCapacity, context_length_) : 0),
      shaped_{.tokens = kOneToken, .cache_length = cache_length_},
      program_(session, {.input_shapes = ports_.input_shapes(graph(), shaped_), .state = ports_.caches}) {}

void DecoderRun::resize_caches(std::int32_t length) {
  for (const auto& [output, input] : ports_.caches) {
    Value& cache = program_.input(input);
    Shape shape = cache.shape();
    std::int32_t& size = shape[DecoderPorts::kCacheAxis];
    if (size == length) continue;
    const std::int32_t room = std::max(std::exchange(size, length), length);
    // Only the positions that are kept need to move.
    Shape kept = shape;
    kept[DecoderPorts::kCacheAxis] = std::min(length, static_cast<std::int32_t>(tokens_.size()));
    cache.make_room(DecoderPorts::kCacheAxis, cache.shape()[DecoderPorts::kCacheAxis]);
    cache.grow_to(kept);
    cache.make_room(DecoderPorts::kCacheAxis, room);
    cache.grow_to(shape);
    cache.bytes();
  }
  cache_length_ = length;
}

void DecoderRun::run(DecoderStep step) {
  const auto end = static_cast<std::int32_t>(step.position + step.tokens.size());
  if (!ports_.has_capacity) {
    resize_caches(step.position);
  } else if (end > cache_length_) {
    resize_caches(
        static_cast<std::int32_t>(std::min<std::uint32_t>(std::bit_ceil<std::uint32_t>(end), context_length_)));
  }
  step.cache_length = cache_length_;
  const bool has_mask = std::ranges::count(ports_.roles, DecoderPorts::Role::kMask) > 0;
  if (has_mask || step.tokens.size() != shaped_.tokens.size() || step.logit_rows != shaped_.logit_rows ||
      step.cache_length != shaped_.cache_length) {
    program_.reshape(ports_.input_shapes(graph(), step));
    shaped_ = step;
  }
  for (std::size_t input = 0; input < ports_.roles.size(); ++input) {
    if (ports_.roles[input] == DecoderPorts::Role::kCache) continue;
    ports_.fill(input, program_.input(input).type(), step, program_.input(input).bytes());
  }
  program_.run();
  for (const auto& [output, input] : ports_.caches) {
    const std::int32_t length = program_.input(input).shape().at(DecoderPorts::kCacheAxis);
    require(length == (ports_.has_capacity ? cache_length_ : end), "{}: a cache has {} positions after {} tokens",
            module_->source, length, end);
  }
  tokens_.insert(tokens_.end(), step.tokens.begin(), step.tokens.end());
}

std::span<const float> DecoderRun::feed(std::span<const std::int32_t> tokens, std::size_t logit_rows) {
  const std::size_t before = tokens_.size();
  const std::size_t width = ports_.vocabulary_size;
  require(!tokens.empty(), "there are no tokens to feed");
  require(before + tokens.size() <= static_cast<std::size_t>(context_length_),
          "{} tokens do not fit the model's context of {}", before + tokens.size(), context_length_);
  for (const std::int32_t token : tokens)
    require(token >= 0 && std::cmp_less(token, width), "token {} is out of range: the model has {}", token, width);
  // The caller may have given some of tokens().
  const std::vector<std::int32_t> own(tokens.begin(), tokens.end());
  const auto chooses_rows = [](auto role) {
    return role == DecoderPorts::Role::kLogitRows || role == DecoderPorts::Role::kLogitCount;
  };
  const bool makes_many = logit_rows > 1 || std::ranges::none_of(ports_.roles, chooses_rows);
  const std::size_t most = makes_many ? std::clamp<std::size_t>(kChunkLogits / width, 1, kChunkTokens) : kChunkTokens;
  const std::size_t chunk = divide_up(own.size(), divide_up(own.size(), most));
  logits_.resize(logit_rows * width);
  try {
    for (std::size_t done = 0; done < own.size(); done += chunk) {
      const std::span part = std::span(own).subspan(done, std::min(chunk, own.size() - done));
      const std::size_t later = own.size() - done - part.size();
      const std::size_t rows = std::min(part.size(), logit_rows - std::min(logit_rows, later));
      run({part, static_cast<std::int32_t>(before + done), static_cast<std::int32_t>(std::max<std::size_t>(rows, 1))});
      if (rows == 0) continue;
      const Value& result = program_.output(ports_.logits);
      const Bytes all = result.as_constant();
      require(all.size() >= rows * width * element_size(result.type()), "{}: it gives no logits for earlier tokens",
              module_->source);
      float* target = &logits_[(logit_rows - later - rows) * width];
      if (result.type() == DataType::kFloat32) std::ranges::copy(all.as<float>().last(rows * width), target);
      if (result.type() == DataType::kFloat16)
        std::ranges::transform(all.as<std::uint16_t>().last(rows * width), target, float16_to_float);
    }
  } catch (...) {
    truncate(before);
    throw;
  }
  return logits_;
}

void DecoderRun::truncate(std::size_t count) {
  require(count <= tokens_.size(), "{} tokens cannot be kept: the cache has {}", count, tokens_.size());
  tokens_.resize(count);
}

}  // namespace hone
