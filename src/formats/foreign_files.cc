#include "formats/foreign_files.h"

#include <algorithm>

#include "base/check.h"
#include "base/platform/file.h"
#include "base/split_list.h"
#include "base/text.h"

namespace hone {

std::string_view describe_foreign_file(const Bytes& file) {
  const std::string_view text = file.text();
  const auto has_at = [&](std::size_t at, std::string_view part) {
    return text.substr(std::min(at, text.size())).starts_with(part);
  };
  // A zip ends with the names of its entries.
  constexpr std::size_t kTailBytes = 1 << 20;
  const std::string_view tail = text.substr(text.size() - std::min(text.size(), kTailBytes));
  const auto holds = [&](std::string_view name) {
    return has_at(0, "PK\x03\x04") && tail.find(name) != std::string_view::npos &&
           tail.find("MANIFEST") == std::string_view::npos;
  };
  if (holds("archive_format") || holds("serialized_exported_program")) {
    return "it is a PyTorch exported program (.pt2); write an ONNX model with "
           "torch.onnx.export(torch.export.load(FILE), f='model.onnx'), and give that";
  }
  if (holds("/data.pkl") || has_at(0, "\x80\x02\x8A\x0A"))
    return "it is a PyTorch checkpoint or TorchScript file; load the model, and write it with torch.onnx.export()";
  if (has_at(4, "ET1")) return "it is an ExecuTorch program; export its PyTorch model with torch.onnx.export()";
  if (has_at(8, "{\"") && has_at(4, std::string_view("\0\0\0\0", 4)))
    return "it is a safetensors file, with weights but no graph; give the folder of a language model, or write another "
           "model with torch.onnx.export()";
  if (has_at(0, "GGUF")) return "it is a GGUF file; 'hone quantize' writes a .tflite file of it";
  if (has_at(0, "\x1F\x8B") || has_at(257, "ustar"))
    return "it is a gzip or tar archive; unpack it, and give the model";
  const std::string start = to_lower(trimmed(text.substr(0, 64)));
  if (start.starts_with("<!doctype html") || start.starts_with("<html"))
    return "it is a web page; download the raw file, and not the page that shows it";
  return "";
}

void refuse_foreign_file(const Bytes& file) {
  refuse_lfs_pointer(file);
  const std::string_view description = describe_foreign_file(file);
  require(description.empty(), "{}", description);
}

}  // namespace hone
