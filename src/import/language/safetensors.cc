#include "import/language/safetensors.h"

#include <cstring>
#include <set>

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/text/json_file.h"

namespace hone::language {
namespace {

constexpr const char* kSingleFile = "model.safetensors";
constexpr const char* kShardIndex = "model.safetensors.index.json";

Tensor read_entry(const std::string& name, const Json& entry, const Bytes& file, std::uint64_t start) {
  static const std::map<std::string, DataType> types = {
      {"F32", DataType::kFloat32}, {"F16", DataType::kFloat16}, {"BF16", DataType::kBFloat16}};
  Tensor tensor{.name = name};
  with_needed_key(entry, "dtype", [&](const Json& value) {
    require(types.contains(text_of(value)), "{} is not supported; F32, F16 and BF16 are", quote(text_of(value)));
    tensor.type = types.at(text_of(value));
  });
  with_each(entry, "shape", [&](const Json& size) { tensor.shape.push_back(to_size(integer_of(size))); });
  std::vector<std::int64_t> range;
  with_each(entry, "data_offsets", [&](const Json& offset) { range.push_back(integer_of(offset)); });
  require(range.size() == 2 && range[0] >= 0 && range[1] >= range[0] &&
              std::cmp_equal(range[1] - range[0], tensor.byte_size()),
          "its data_offsets do not span the {} bytes of its shape", tensor.byte_size());
  tensor.data = tensor_data(file, start + range[0], tensor);
  return tensor;
}

}  // namespace

void read_safetensors(const Bytes& file, NamedTensors& tensors) {
  std::uint64_t size = 0;
  if (file.size() >= sizeof(size)) std::memcpy(&size, file.data(), sizeof(size));
  require(size > 0 && size <= file.size() - sizeof(size),
          "it is truncated, or no safetensors file: its header does not fit it");
  const Json header = parse_json(file.text().substr(sizeof(size), size));
  require(header.is_object(), "its header must be an object");
  for (const auto& entry : header.items()) {
    // Older checkpoints store RoPE's frequencies, which transformers computes anew too.
    if (entry.key() == "__metadata__" || entry.key().ends_with("rotary_emb.inv_freq")) continue;
    in_context([&] { return "tensor " + quote(entry.key()); },
               [&] {
                 const Tensor tensor = read_entry(entry.key(), entry.value(), file, sizeof(size) + size);
                 require(tensors.emplace(tensor.name, tensor).second, "another shard has it too");
               });
  }
}

bool has_safetensors(const std::filesystem::path& folder) {
  std::error_code ignored;
  return exists(folder / kSingleFile, ignored) || exists(folder / kShardIndex, ignored);
}

NamedTensors read_safetensors(const std::filesystem::path& folder) {
  std::set<std::string> names;
  if (std::error_code ignored; exists(folder / kSingleFile, ignored)) {
    names.insert(kSingleFile);
  } else {
    with_json_file(folder / kShardIndex, [&](const Json& index) {
      with_needed_key(index, "weight_map", [&](const Json& shards) {
        for (const Json& shard : shards) {
          const std::string name = text_of(shard);
          require(std::filesystem::path(name).filename() == name, "the shard {} must lie beside it", quote(name));
          names.insert(name);
        }
      });
    });
  }
  NamedTensors tensors;
  for (const std::string& name : names) {
    const Bytes file = map_file(folder / name);
    in_context([&] { return (folder / name).string(); }, [&] { read_safetensors(file, tensors); });
  }
  return tensors;
}

}  // namespace hone::language
