// NON_MAX_SUPPRESSION_V4 and V5, and the custom operator that ends SSD detectors. Unused results are zeros.

#include <cmath>
#include <numeric>

#include "ops/reference/suppression.h"
#include "ops/schema/flex_map.h"
#include "ops/schema/operator.h"

namespace hone {
namespace {

using namespace types;

bool is_soft(const NodeView& node) { return node.op() == Op::NON_MAX_SUPPRESSION_V5; }

Shapes suppression_shape(const ShapeContext& context) {
  const Shape& boxes = context.shape(0, 2);
  unify_sizes(boxes[1], 4, "the coordinates of a box and the four that it needs");
  unify_sizes(boxes[0], context.shape(1, 1)[0], "the numbers of boxes and of scores");
  for (int input = 2; input < context.input_count(); ++input) {
    const std::int64_t count = element_count(context.shape(input));
    require(count == 1 || count == kUnknownSize, "input {} must be one number", input);
  }
  const auto most = context.ints(2);
  const Shape list = {most ? to_size(most->front()) : kUnknownSize};
  return is_soft(context) ? Shapes{list, list, Shape()} : Shapes{list, Shape()};
}

Kernel suppress(const NodeView& node) {
  return [suppression = Suppression(node.input(0).shape[0]), most = static_cast<std::size_t>(node.output().shape[0]),
          soft = is_soft(node)](const Operands& io) mutable {
    const SuppressionRule rule{most, *io.in<float>(4), *io.in<float>(3), soft ? *io.in<float>(5) : 0};
    require(rule.sigma >= 0, "its sigma is {}, and must not be negative", rule.sigma);
    const std::span<const ScoredBox> chosen = suppression.choose(io.in<float>(0), io.in<float>(1), 1, rule);
    for (std::size_t place = 0; place < most; ++place) {
      const ScoredBox box = place < chosen.size() ? chosen[place] : ScoredBox{0, 0};
      io.out<std::int32_t>()[place] = box.index;
      if (soft) io.out<float>(1)[place] = box.score;
    }
    *io.out<std::int32_t>(soft ? 2 : 1) = static_cast<std::int32_t>(chosen.size());
  };
}

struct DetectorOptions {
  explicit DetectorOptions(const NodeView& node) {
    const FlexMap options(node.node().custom_options.view());
    const auto count = [&](const char* key, std::optional<double> absent = std::nullopt) {
      const double value = options.number(key, absent);
      require(value >= 1 && value <= kMaxElements, "its option {} is {}, and must be above 0", key, value);
      return static_cast<int>(value);
    };
    detections = count("max_detections");
    classes_per_detection = count("max_classes_per_detection");
    classes = count("num_classes");
    is_per_class = options.number("use_regular_nms", 0) != 0;
    if (is_per_class) detections_per_class = std::min(count("detections_per_class", 100), detections);
    least_score = static_cast<float>(options.number("nms_score_threshold"));
    most_overlap = static_cast<float>(options.number("nms_iou_threshold"));
    require(most_overlap > 0 && most_overlap <= 1, "its option nms_iou_threshold is {}, outside 0..1", most_overlap);
    scales = {options.number("y_scale"), options.number("x_scale"), options.number("h_scale"),
              options.number("w_scale")};
  }

  /// Unlike the builtin operators, it keeps a box that is exactly at either threshold.
  SuppressionRule rule(int most) const {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    return {static_cast<std::size_t>(most), std::nextafter(least_score, -kInfinity),
            std::nextafter(most_overlap, kInfinity)};
  }

  int detections;
  int classes_per_detection;
  int classes;
  bool is_per_class;
  int detections_per_class = 0;
  float least_score;
  float most_overlap;
  std::array<double, 4> scales;
};

Shapes detector_shape(const ShapeContext& context) {
  const DetectorOptions options(context);
  const Shape& boxes = context.shape(0, 3);
  const Shape& scores = context.shape(1, 3);
  const Shape& anchors = context.shape(2, 2);
  for (const std::int32_t batch : {boxes[0], scores[0]})
    unify_sizes(batch, 1, "its batch size and the only one it takes");
  unify_sizes(boxes[1], scores[1], "the numbers of boxes and of score rows");
  unify_sizes(boxes[1], anchors[0], "the numbers of boxes and of anchors");
  unify_sizes(anchors[1], 4, "the coordinates of an anchor and the four that it needs");
  require(boxes[2] == kUnknownSize || boxes[2] >= 4, "its boxes have {} coordinates, and need 4", boxes[2]);
  require(scores[2] == kUnknownSize || scores[2] == options.classes || scores[2] - 1 == options.classes,
          "it has {} scores for each box, but {} classes and at most one for the background", scores[2],
          options.classes);
  const std::int32_t results = to_size(std::int64_t{options.detections} * options.classes_per_detection);
  return {{1, results, 4}, {1, results}, {1, results}, {1}};
}

/// An input of floats, or of UINT8 that stands for them.
class RealInput {
 public:
  RealInput(const NodeView& node, int input) : input_(input), has_bytes_(node.input(input).type != DataType::kFloat32) {
    const Tensor& tensor = node.input(input);
    for (int stored = 0; has_bytes_ && stored < 256; ++stored)
      reals_[stored] = tensor.scale() * static_cast<float>(stored - tensor.zero_point());
  }

  float at(const Operands& io, std::int64_t index) const {
    return has_bytes_ ? reals_[io.in<std::uint8_t>(input_)[index]] : io.in<float>(input_)[index];
  }

  /// `room` has a place for each element, unless they are floats already.
  const float* all(const Operands& io, std::vector<float>& room) const {
    if (!has_bytes_) return io.in<float>(input_);
    const auto* stored = io.in<std::uint8_t>(input_);
    for (float& real : room) real = reals_[*stored++];
    return room.data();
  }

 private:
  int input_;
  bool has_bytes_;
  std::array<float, 256> reals_{};
};

class Detector {
 public:
  explicit Detector(const NodeView& node)
      : options_(node),
        boxes_(node.input(0).shape[1]),
        box_size_(node.input(0).shape[2]),
        row_size_(node.input(1).shape[2]),
        results_(node.output(1).shape[1]),
        inputs_{{{node, 0}, {node, 1}, {node, 2}}},
        real_scores_(node.input(1).type == DataType::kFloat32 ? 0 : node.input(1).elements()),
        corners_(node.input(2).elements()),
        best_scores_(boxes_),
        ranking_(options_.is_per_class ? node.input(1).elements() : options_.classes),
        suppression_(boxes_) {}

  void operator()(const Operands& io) {
    std::fill_n(io.out<float>(0), 4 * results_, 0.0F);
    std::fill_n(io.out<float>(1), results_, 0.0F);
    std::fill_n(io.out<float>(2), results_, 0.0F);
    *io.out<float>(3) = 0;
    if (boxes_ == 0) return;
    const float* scores = inputs_[1].all(io, real_scores_) + (row_size_ - options_.classes);
    *io.out<float>(3) =
        static_cast<float>(options_.is_per_class ? detect_by_class(io, scores) : detect_at_once(io, scores));
  }

 private:
  /// A code moves and scales its anchor. Both are a centre and a size.
  void decode(const Operands& io, std::int64_t box) {
    const auto code = [&](int at) { return inputs_[0].at(io, box * box_size_ + at) / options_.scales[at]; };
    const auto anchor = [&](int at) { return inputs_[2].at(io, 4 * box + at); };
    for (int axis = 0; axis < 2; ++axis) {
      const auto centre = static_cast<float>(code(axis) * anchor(axis + 2) + anchor(axis));
      const auto half = static_cast<float>(0.5 * std::exp(code(axis + 2)) * anchor(axis + 2));
      corners_[4 * box + axis] = centre - half;
      corners_[4 * box + axis + 2] = centre + half;
    }
  }

  std::span<const ScoredBox> choose(const Operands& io, const float* scores, int stride, int most) {
    return suppression_.choose(corners_.data(), scores, stride, options_.rule(most), [&](int box) { decode(io, box); });
  }

  void report(const Operands& io, int place, int box, int label, float score) const {
    std::copy_n(&corners_[4 * box], 4, io.out<float>(0) + 4 * place);
    io.out<float>(1)[place] = static_cast<float>(label);
    io.out<float>(2)[place] = score;
  }

  void rank_best(int best, int candidates) {
    std::partial_sort(ranking_.begin(), ranking_.begin() + best, ranking_.begin() + candidates,
                      [](const ScoredBox& a, const ScoredBox& b) { return b < a; });
  }

  /// Boxes compete by their best class, and each winner reports its best few.
  int detect_at_once(const Operands& io, const float* scores) {
    for (int box = 0; box < boxes_; ++box) {
      const float* row = scores + box * row_size_;
      best_scores_[box] =
          std::accumulate(row + 1, row + options_.classes, row[0], [](float a, float b) { return std::max(a, b); });
    }
    const int reported = std::min(options_.classes_per_detection, options_.classes);
    int count = 0;
    for (const ScoredBox& box : choose(io, best_scores_.data(), 1, options_.detections)) {
      for (int label = 0; label < options_.classes; ++label) {
        // NaN has no place in an order.
        ranking_[label] = {std::fmax(scores[box.index * row_size_ + label], std::numeric_limits<float>::lowest()),
                           label};
      }
      rank_best(reported, options_.classes);
      for (int rank = 0; rank < reported; ++rank) {
        report(io, count * options_.classes_per_detection + rank, box.index, ranking_[rank].index,
               ranking_[rank].score);
      }
      ++count;
    }
    return count;
  }

  /// Boxes compete within each class, and the best of all the winners are reported.
  int detect_by_class(const Operands& io, const float* scores) {
    int winners = 0;
    for (int label = 0; label < options_.classes; ++label) {
      for (const ScoredBox& box : choose(io, scores + label, row_size_, options_.detections_per_class)) {
        ranking_[winners++] = {box.score, label * boxes_ + box.index};
      }
    }
    const int count = std::min(winners, options_.detections);
    rank_best(count, winners);
    for (int place = 0; place < count; ++place) {
      report(io, place, ranking_[place].index % boxes_, ranking_[place].index / boxes_, ranking_[place].score);
    }
    return count;
  }

  DetectorOptions options_;
  int boxes_;
  int box_size_;
  int row_size_;
  int results_;
  std::array<RealInput, 3> inputs_;
  std::vector<float> real_scores_;
  std::vector<float> corners_;
  std::vector<float> best_scores_;
  std::vector<ScoredBox> ranking_;
  Suppression suppression_;
};

}  // namespace

[[gnu::cold]] std::vector<Operator> detection_operators() {
  return {
      {.code = Op::NON_MAX_SUPPRESSION_V4,
       .options = {95},
       .inputs = {5},
       .shape = suppression_shape,
       .variants = {{{f32, f32, i32, f32}, {i32}, 1, suppress}},
       .exact = {ExactOperands::Kind::kBox, 0b1}},
      {.code = Op::NON_MAX_SUPPRESSION_V5,
       .options = {96},
       .inputs = {6},
       .shape = suppression_shape,
       .variants = {{{f32, f32, i32, f32}, {i32, f32, i32}, 1, suppress}},
       .exact = {ExactOperands::Kind::kBox, 0b1}},
      {.code = Op::CUSTOM,
       .custom_name = "TFLite_Detection_PostProcess",
       .inputs = {3},
       .shape = detector_shape,
       .variants = {{{f32 | u8}, {f32}, 1, [](const NodeView& node) -> Kernel { return Detector(node); }}},
       .exact = {.kind = ExactOperands::Kind::kBox, .inputs = 0b101, .outputs = true}},
  };
}

}  // namespace hone
