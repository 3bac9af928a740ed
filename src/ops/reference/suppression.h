// Non-maximum suppression: choosing the best boxes that do not overlap.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace hone {

struct ScoredBox {
  float score;
  int index;
  /// How many of the chosen boxes it has been compared with.
  int compared = 0;

  /// Of equal scores, the lower index wins.
  bool operator<(const ScoredBox& other) const {
    return score != other.score ? score < other.score : index > other.index;
  }
};

struct SuppressionRule {
  std::size_t most;
  /// A box needs more than this.
  float score_threshold;
  /// An intersection over union from this on removes the worse box.
  float overlap_limit;
  /// Above 0, a smaller overlap lowers its score.
  float sigma = 0;
};

class Suppression {
 public:
  explicit Suppression(int boxes) : waiting_(boxes), chosen_(boxes) {}

  /// Boxes are two opposite corners, as y, x, y, x. The result, best first, lasts until the next call.
  /// If `fill_box` is given, it is called before a box is read, which few are.
  std::span<const ScoredBox> choose(const float* boxes, const float* scores, int score_stride,
                                    const SuppressionRule& rule, const std::function<void(int)>& fill_box = {});

 private:
  std::vector<ScoredBox> waiting_;
  std::vector<ScoredBox> chosen_;
};

}  // namespace hone
