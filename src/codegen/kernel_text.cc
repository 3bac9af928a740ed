#include "codegen/kernel_text.h"

#include <sstream>

namespace hone::codegen {
namespace {

std::string_view file_text(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files = {
#include "embedded/c_kernels.inc"
  };
  return files.at(name);
}

/// The paragraph of functions.h that defines it.
std::string_view function_text(const std::string& name) {
  const std::string_view all = file_text("functions.h");
  const std::size_t start = all.rfind("\n\n", all.find(fmt::format(" {}(const", name))) + 1;
  return all.substr(start, all.find("\n\n", start) + 1 - start);
}

/// As GCC 12 compiles it for a Cortex-M4 at -O2, with what it needs of newlib's mathematics.
std::size_t code_bytes(const Form& form) {
  struct Sizes {
    std::size_t real, int8, uint8, int16;
  };
  static const std::map<std::string_view, Sizes> sizes = {{"bilinear", {240, 450, 450, 480}},
                                                          {"binary", {340, 950, 950, 950}},
                                                          {"convolution", {730, 1890, 830, 1260}},
                                                          {"depthwise", {560, 1870, 730, 1070}},
                                                          {"fully_connected", {250, 540, 450, 520}},
                                                          {"lstm", {3000, 4360, 0, 0}},
                                                          {"matmul", {340, 450, 450, 800}},
                                                          {"pool", {520, 500, 500, 620}},
                                                          {"reduce", {480, 630, 630, 650}},
                                                          {"softmax", {900, 760, 760, 800}},
                                                          {"svdf", {440, 890, 890, 890}},
                                                          {"transposed_convolution", {550, 670, 690, 1080}},
                                                          {"unary", {500, 100, 100, 300}},
                                                          {"unit_length", {400, 830, 820, 0}}};
  constexpr std::size_t kOfMoves = 200;
  const auto found = sizes.find(form.kernel);
  if (found == sizes.end()) return kOfMoves;
  const auto& [real, int8, uint8, int16] = found->second;
  if (is_8_bit(form.element)) return form.element == DataType::kInt8 ? int8 : uint8;
  return form.element == DataType::kFloat32 ? real : int16;
}

class Paster {
 public:
  /// The files that are the same in every form come once.
  void paste(const std::string& name) {  // NOLINT(misc-no-recursion): the kernels include each other without a cycle.
    const std::string_view file = file_text(name);
    if (file.find("FORM(") == std::string_view::npos || name == "base.h") {
      if (!pasted_.insert(name).second) return;
    }
    constexpr std::string_view kInclude = "#include \"";
    std::string own;
    std::istringstream lines{std::string(file)};
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(kInclude)) {
        paste(line.substr(kInclude.size(), line.size() - kInclude.size() - 1));
      } else {
        own += line + "\n";
      }
    }
    text += "\n" + own;
  }

  void paste(const Form& form) {
    const bool is_float = form.element == DataType::kFloat32;
    const auto is = [&](DataType type) { return form.element == type ? "1" : "0"; };
    const char* integer_sum = form.element == DataType::kInt16 ? "uint64_t" : "uint32_t";
    const std::vector<std::pair<std::string_view, std::string>> macros = {
        {"FORM(name)", "name##_" + form.suffix()},
        {"Element", std::string(c_type(form.element))},
        {"Result", std::string(c_type(form.result))},
        {"Weight", std::string(c_type(form.weight))},
        {"Sum", is_float ? "float" : integer_sum},
        {"FormRange", is_float ? "RealRange" : "Range"},
        {"FormTerms", is_float && form.result == form.element ? "RealTerms" : "Terms"},
        {"IS_FLOAT", is(DataType::kFloat32)},
        {"IS_INT8", is(DataType::kInt8)},
        {"IS_UINT8", is(DataType::kUInt8)},
        {"IS_INT16", is(DataType::kInt16)},
        {"FUNCTION", "FORM(function)"}};
    text += "\n";
    for (const auto& [name, value] : macros) text += fmt::format("#define {} {}\n", name, value);
    if (!form.function.empty()) {
      paste("elementwise.h");
      std::string function(function_text(form.function));
      text += function.replace(function.find(form.function + "(const"), form.function.size(), "FUNCTION");
    }
    paste(form.kernel + ".c");
    text += "\n";
    for (const auto& macro : macros) text += fmt::format("#undef {}\n", macro.first.substr(0, macro.first.find('(')));
  }

  std::string text;

 private:
  std::set<std::string> pasted_;
};

}  // namespace

KernelText paste_kernels(const std::set<Form>& forms) {
  constexpr std::size_t kDoubleArithmeticBytes = 1800;
  constexpr std::size_t kSharedBytes = 300;
  Paster paster;
  paster.paste("base.h");
  std::size_t bytes = kSharedBytes;
  bool has_doubles = false;
  for (const Form& form : forms) {
    paster.paste(form);
    bytes += code_bytes(form);
    has_doubles = has_doubles || (form.kernel == "fully_connected" && form.element != DataType::kFloat32);
  }
  return {std::move(paster.text), bytes + (has_doubles ? kDoubleArithmeticBytes : 0)};
}

}  // namespace hone::codegen
