#include "formats/samples/isolated_table.h"

#include <csignal>

#include "base/check.h"
#include "model_helpers.h"

namespace hone {
namespace {

/// Sample 1 is refused, and sample 2 ends the process.
class FragileTable : public SampleTable {
 public:
  std::int64_t count() const override { return 3; }
  std::size_t input_count(std::int64_t sample) const override { return sample + 5; }
  Cell read(std::int64_t sample, std::size_t /*input*/, std::size_t most_elements) const override {
    require(sample != 1, "no such sample");
    if (sample == 2) std::raise(SIGKILL);
    return {DataType::kInt8, Shape{2, 3}, std::vector(most_elements, std::byte{7})};
  }
};

TEST(IsolatedTable, PassesOnCellsAndErrorsAndOutlivesItsReader) {
  constexpr std::size_t kMoreThanASocketHolds = 1 << 22;
  const auto table = open_isolated([] { return std::make_unique<FragileTable>(); });
  EXPECT_EQ(table->count(), 3);
  EXPECT_EQ(table->input_count(1), 6);
  EXPECT_THAT([&] { table->read(1, 0, 1); }, fails_with("no such sample"));
  const SampleTable::Cell cell = table->read(0, 0, kMoreThanASocketHolds);
  EXPECT_EQ(cell.type, DataType::kInt8);
  EXPECT_EQ(cell.shape, (Shape{2, 3}));
  EXPECT_TRUE(cell.data == std::vector(kMoreThanASocketHolds, std::byte{7}));
  EXPECT_THAT([&] { table->read(2, 0, 1); }, fails_with("it is damaged"));
  EXPECT_THAT([&] { table->count(); }, fails_with("it is damaged"));
}

}  // namespace
}  // namespace hone
