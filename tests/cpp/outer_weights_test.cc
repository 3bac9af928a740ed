// Weights that a flatbuffer cannot hold follow it in the file.

#include "formats/flat/flat.h"
#include "hone/builder.h"
#include "model_helpers.h"

namespace hone {
namespace {

TEST(OuterWeights, FollowTheTablesAlignedAndMeanTheSame) {
  Builder b;
  const auto scaled = b.mul(b.input("x", {3}), b.constant({3}, Floats{1, 2, 3}));
  b.output("y", b.add(scaled, b.constant({3}, Floats{10, 20, 30})));
  const Module module = load_module(Bytes(b.build().serialize(Format::kTflite)));

  for (const Format format : {Format::kTflite, Format::kCircle}) {
    const Bytes file = write_flat(module, format, 0);
    std::vector<std::size_t> distances_to_end;
    const Module written = read_flat(file);
    for (const Tensor& tensor : written.main().tensors) {
      if (!tensor.is_constant()) continue;
      const auto offset = static_cast<std::size_t>(tensor.data.data() - file.data());
      EXPECT_EQ(offset % 16, 0);
      distances_to_end.push_back(file.size() - offset);
    }
    EXPECT_THAT(distances_to_end, testing::ElementsAre(28, 12));
    EXPECT_EQ(run_model(Model::load(file.view()), {1, 1, 2}), (Floats{11, 22, 36}));
  }
}

}  // namespace
}  // namespace hone
