#include "formats/model_file.h"

#include "base/platform/file.h"
#include "base/text.h"
#include "formats/flat/flat.h"
#include "ops/schema/infer_shapes.h"

namespace hone {

Module load_module(const Bytes& file) {
  Module module = read_flat(file);
  infer_shapes(module);
  return module;
}

Module load_module(const std::filesystem::path& path) {
  const Bytes file = map_file(path);
  Module module = in_context([&] { return path.string(); }, [&] { return load_module(file); });
  module.source = path.string();
  return module;
}

Format format_for(const std::filesystem::path& path) {
  const std::string extension = to_lower(path.extension().string());
  if (extension == ".tflite") return Format::kTflite;
  if (extension == ".circle") return Format::kCircle;
  fail("{}: the name of a model to write must end in .tflite or .circle", path.string());
}

std::size_t save_module(const Module& module, const std::filesystem::path& path) {
  const Format format = format_for(path);
  const Bytes file = in_module(module, [&] { return write_flat(module, format); });
  write_file(path, file.view());
  return file.size();
}

}  // namespace hone
