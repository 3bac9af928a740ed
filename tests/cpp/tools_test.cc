#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "formats/samples/npy.h"
#include "formats/samples/values.h"
#include "tools/bench/measure.h"
#include "tools/compare/comparison.h"
#include "tools/data/labels.h"
#include "tools/text/file_names.h"

namespace hone::tools {
namespace {

using Numbers = std::vector<double>;
using ::testing::ElementsAre;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Bytes small_npy() {
  return Bytes(encode_npy(DataType::kInt16, {2, 2}, Bytes(std::vector<std::int16_t>{1, -2, 3, 4}).view()));
}

TEST(Npy, ReadsAPartOfWhatItWrote) {
  const NpyArray array(small_npy());
  EXPECT_THAT(array.shape(), ElementsAre(2, 2));
  EXPECT_THAT(stored_values(array.type(), array.read(1, 2)), ElementsAre(-2, 3));
}

TEST(Npy, RefusesEveryTruncation) {
  const Bytes file = small_npy();
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_THROW(NpyArray(Bytes::copy_of(file.view().first(size))), Error) << size;
  }
}

TEST(Values, FollowTheScaleOfEachChannel) {
  const Tensor tensor{.type = DataType::kInt8, .shape = {2, 2}, .quantization = {{0.5F, 2}, {1, 0}, 1}};
  std::vector<std::byte> data(4);
  store_real_values(Numbers{1, 4, -1, 1000}, tensor, data);
  EXPECT_THAT(stored_values(tensor.type, data), ElementsAre(3, 2, -1, 127));
  EXPECT_THAT(real_values(tensor, data), ElementsAre(1, 4, -1, 254));
}

TEST(Deviation, SumsOverSamples) {
  Deviation deviation;
  deviation.add(Numbers{6}, Numbers{5});
  deviation.add(Numbers{-8}, Numbers{-8});
  EXPECT_DOUBLE_EQ(deviation.relative_error(), 0.125);
  EXPECT_DOUBLE_EQ(deviation.sqnr(), 20);
}

TEST(Deviation, CountsANanOnlyWhereItIsNew) {
  Deviation deviation;
  deviation.add(Numbers{kNan, 1}, Numbers{kNan, 1});
  EXPECT_EQ(deviation.relative_error(), 0);
  deviation.add(Numbers{1}, Numbers{kNan});
  EXPECT_TRUE(std::isinf(deviation.relative_error()));
}

TEST(Timing, InterpolatesPercentiles) {
  const Timing timing = summarize_times({40, 10, 30, 20});
  EXPECT_DOUBLE_EQ(timing.p10, 13);
  EXPECT_DOUBLE_EQ(timing.median, 25);
  EXPECT_DOUBLE_EQ(timing.p90, 37);
}

TEST(FileNames, AreDistinctWhateverTheLetterCase) {
  const std::vector<std::string> names = {"a", "A", "a_2", "", "..", "-rf", std::string(300, 'x')};
  EXPECT_THAT(safe_file_names(names), ElementsAre("a", "A_2", "a_2_2", "output", "_.", "_rf", std::string(200, 'x')));
}

TEST(TopFive, PutsNanLastAndKeepsTiesInOrder) {
  const std::vector<std::string> labels = {"a", "b"};
  EXPECT_EQ(format_top_five(Numbers{kNan, 1, 1}, labels),
            "    1.0000     1  b\n    1.0000     2  (no label)\n       nan     0  a\n");
}

}  // namespace
}  // namespace hone::tools
