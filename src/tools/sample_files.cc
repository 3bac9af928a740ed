#include "tools/sample_files.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/samples/npy.h"
#include "formats/samples/values.h"
#include "tools/console.h"
#include "tools/load_input.h"

namespace hone::tools {
namespace {

class SampleFile {
 public:
  SampleFile(const std::filesystem::path& path, const Tensor& input)
      : path_(path.string()), array_(open(path)), type_(input.type), elements_(input.elements()) {
    const std::span<const std::int32_t> shape = array_.shape();
    require(!shape.empty() && fits_input(shape.subspan(1), input),
            "{}: it has shape {}, but its first axis must count samples of input {}, which takes {}", path_,
            to_string(shape), quote(input.name), to_string(input.shape));
    require(count() > 0, "{}: it holds no samples", path_);
  }

  const std::string& path() const { return path_; }
  std::int64_t count() const { return array_.shape()[0]; }

  void read(std::int64_t number, std::span<std::byte> buffer) const {
    in_context([&] { return fmt::format("{}: sample {}", path_, number); },
               [&] { cast_values(array_.type(), array_.read(number * elements_, elements_), type_, buffer); });
  }

 private:
  static NpyArray open(const std::filesystem::path& path) {
    const Bytes file = map_file(path);
    return in_context([&] { return path.string(); }, [&] { return NpyArray(file); });
  }

  std::string path_;
  NpyArray array_;
  DataType type_;
  std::int64_t elements_;
};

}  // namespace

SampleSource open_samples(const Graph& graph, std::span<const std::filesystem::path> files) {
  std::vector<SampleFile> sources;
  for (std::size_t position = 0; position < files.size(); ++position) {
    const SampleFile& source = sources.emplace_back(files[position], graph.tensors[graph.inputs[position]]);
    require(source.count() == sources[0].count(), "{}: it holds {}, but {} holds {}", source.path(),
            count_of(source.count(), "sample"), sources[0].path(), sources[0].count());
  }
  return [sources](std::int64_t number, std::span<const std::span<std::byte>> inputs) {
    if (sources.empty() || number >= sources[0].count()) return false;
    for (std::size_t position = 0; position < sources.size(); ++position) {
      sources[position].read(number, inputs[position]);
    }
    return true;
  };
}

}  // namespace hone::tools
