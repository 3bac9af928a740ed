#include "codegen/source.h"

#include <algorithm>
#include <cctype>

#include "base/fingerprint.h"
#include "codegen/kernel_text.h"

namespace hone::codegen {
namespace {

std::string to_upper(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

class Writer {
 public:
  Writer(Lowered lowered, const Arena& arena, const CodeOptions& options)
      : lowered_(std::move(lowered)),
        graph_(lowered_.graph),
        arena_(arena),
        prefix_(options.prefix),
        macro_(to_upper(prefix_)) {
    std::size_t largest = std::max(arena.size, lowered_.layers.size());
    for (const Layer& layer : lowered_.layers) largest = std::max<std::size_t>(largest, layer.rows);
    index_bytes_ = largest <= 0xFFFF ? 2 : 4;
  }

  std::string header() const {
    std::string text = fmt::format(
        R"({notice}#ifndef {M}_GENERATED_H
#define {M}_GENERATED_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#ifdef __GNUC__
#define {M}_ALIGNED __attribute__((aligned({alignment})))
#else
#define {M}_ALIGNED _Alignas({alignment})
#endif

/* All the memory that the model writes, but for its stack: inputs, outputs, state and scratch. */
#define {M}_ARENA_BYTES {size}

/* `static {p}_arena arena;` has that size, and the alignment of {alignment} that any arena needs. */
typedef struct {{
  {M}_ALIGNED uint8_t bytes[{M}_ARENA_BYTES];
}} {p}_arena;

/* Call it before the first run, and to forget the state that runs have left. It returns 0; or, if the arena is too
 * small or not aligned, it writes nothing and returns the bytes that are needed. */
size_t {p}_reset(void* arena, size_t bytes);

/* {inputs}
 * The outputs hold until the next run. They share no memory with each other or with an input. */
void {p}_run(void* arena);
)",
        fmt::arg("notice", kCodeNotice), fmt::arg("M", macro_), fmt::arg("p", prefix_), fmt::arg("size", arena_.size),
        fmt::arg("alignment", kArenaAlignment),
        fmt::arg("inputs", lowered_.keeps_inputs ? "A run leaves the inputs as they were."
                                                 : "A run may overwrite the inputs: fill them all before each run."));
    for (std::size_t at = 0; at < graph_.inputs.size(); ++at)
      text += port(fmt::format("input_{}", at), graph_.inputs[at]);
    for (std::size_t at = 0; at < graph_.outputs.size(); ++at)
      text += port(fmt::format("output_{}", at), graph_.outputs[at]);
    return text + "\n#ifdef __cplusplus\n}\n#endif\n";
  }

  Code finish() {
    std::set<Form> forms;
    for (const Layer& layer : lowered_.layers) forms.insert(layer.form);
    const KernelText kernels = paste_kernels(forms);
    // These add to the constants, which come before them.
    std::string tables = tensors();
    tables += layers();
    tables += reset();
    tables += run();
    const std::string declarations = header();
    const auto stamp = static_cast<std::uint32_t>(fingerprint64(std::as_bytes(std::span(declarations))));
    const std::string opening = fmt::format(R"({0}#include "{1}.h"

#if !defined({2}_STAMP) || {2}_STAMP != {3:#x}
#error "{1}.h was written for another {1}.c; run hone codegen again"
#endif

#define ALIGNED {2}_ALIGNED
typedef uint{4}_t Index;
)",
                                            kCodeNotice, prefix_, macro_, stamp, 8 * index_bytes_);
    return {.header = fmt::format("{}\n/* Ties this header to its source. */\n#define {}_STAMP {:#x}\n\n#endif\n",
                                  declarations, macro_, stamp),
            .source = opening + kernels.text + "\n" + lowered_.constants.definitions() + "\n" + tables,
            .ram_bytes = arena_.size,
            .weight_bytes = lowered_.constants.bytes(),
            .flash_bytes = lowered_.constants.bytes() + table_bytes_ + kernels.code_bytes};
  }

 private:
  const std::vector<std::size_t>& offsets(TensorId id) const { return arena_.offsets.at(lowered_.owners[id]); }

  std::string port(const std::string& name, TensorId id) const {
    const Tensor& tensor = graph_.tensors[id];
    const std::string macro = fmt::format("#define {}_{}", macro_, to_upper(name));
    std::string text = fmt::format("\n/* {}, of shape {} */\n{}_COUNT {}\n{}_BYTES {}\n", comment_text(tensor.name),
                                   to_string(tensor.shape), macro, tensor.elements(), macro, tensor.byte_size());
    if (tensor.quantization.scales.size() == 1 && tensor.type != DataType::kFloat32)
      text += fmt::format("{}_SCALE {}\n{}_ZERO_POINT ({})\n", macro, CValue(tensor.quantization.scales[0]).text, macro,
                          tensor.zero_point());
    return text +
           fmt::format("static inline {0}* {1}_{2}(void* arena) {{ return ({0}*)(void*)((uint8_t*)arena + {3}); }}\n",
                       c_type(tensor.type), prefix_, name, offsets(id)[0]);
  }

  std::string tensors() {
    std::set<TensorId> used;
    for (const Layer& layer : lowered_.layers) {
      for (const auto* list : {&layer.reads, &layer.writes}) {
        for (const Access& access : *list) used.insert(access.tensor);
      }
    }
    std::string text;
    std::set<TensorId> tabled;
    for (const TensorId id : used) {
      const Tensor& tensor = graph_.tensors[id];
      const std::size_t row_bytes = tensor.byte_size() / rows_of(tensor);
      CValue value{CValue::null(), CValue::null(), 0, row_bytes};
      if (tensor.is_constant()) {
        value = {lowered_.constants.add(tensor.type, tensor.data), CValue::null(), 0, row_bytes};
      } else if (const std::vector<std::size_t>& rows = offsets(id); rows.size() == 1) {
        value = {CValue::null(), CValue::null(), rows[0], row_bytes};
      } else {
        const std::string name = fmt::format("rows_{}", lowered_.owners[id]);
        value = {CValue::null(), CValue::pointer(name), 0, row_bytes};
        if (tabled.insert(lowered_.owners[id]).second) {
          text += fmt::format("static const Index {}[] = {{{}}};\n", name,
                              wrapped_list(rows.size(), [&](std::size_t row) { return std::to_string(rows[row]); }));
          table_bytes_ += rows.size() * index_bytes_;
        }
      }
      text += fmt::format("static const Tensor tensor_{} = {};\n", id, value.text);
      table_bytes_ += value.bytes;
    }
    return text;
  }

  std::string layers() {
    std::string text;
    for (std::size_t number = 0; number < lowered_.layers.size(); ++number) {
      const Layer& layer = lowered_.layers[number];
      const CValue value(layer.fields);
      text += fmt::format("\n/* {} */\nstatic const Layer_{} layer_{} = {};\n", layer.comment, layer.form.suffix(),
                          number, value.text);
      table_bytes_ += value.bytes + 8;
    }
    return text;
  }

  std::string reset() {
    std::string text = fmt::format(
        "\nsize_t {0}_reset(void* arena, size_t bytes) {{\n"
        "  if (!arena || (uintptr_t)arena % {2} != 0 || bytes < {1}_ARENA_BYTES) return {1}_ARENA_BYTES;\n",
        prefix_, macro_, kArenaAlignment);
    for (const auto& [id, initial] : lowered_.states) {
      const std::span<const std::uint8_t> bytes = initial.as<std::uint8_t>();
      if (bytes.empty()) continue;
      const bool is_even = std::ranges::count(bytes, bytes[0]) == std::ssize(bytes);
      text += fmt::format("  {}((uint8_t*)arena + {}, {}, {});\n", is_even ? "memset" : "memcpy", offsets(id)[0],
                          (is_even ? CValue(bytes[0]) : lowered_.constants.add(DataType::kUInt8, initial)).text,
                          bytes.size());
    }
    return text + "  return 0;\n}\n";
  }

  std::string run() {
    if (arena_.steps.empty()) return fmt::format("\nvoid {}_run(void* arena) {{ (void)arena; }}\n", prefix_);
    table_bytes_ += arena_.steps.size() * 4 * index_bytes_;
    const auto call = [&](std::size_t number) {
      return fmt::format("{{kernel_{}, &layer_{}}}", lowered_.layers[number].form.suffix(), number);
    };
    const auto step = [&](std::size_t number) {
      const auto& [layer, rows, scratch] = arena_.steps[number];
      return CValue{layer, rows.begin, rows.end, scratch}.text;
    };
    return fmt::format(R"(
static const struct {{ Kernel kernel; const void* layer; }} calls[] = {{{}}};

static const struct {{ Index call, first_row, end_row, scratch; }} steps[] = {{{}}};

void {}_run(void* arena) {{
  for (size_t step = 0; step < sizeof steps / sizeof steps[0]; ++step) {{
    /* Kernels use the same bytes as different types, so the compiler must not merge them. */
    const volatile Kernel kernel = calls[steps[step].call].kernel;
    for (int32_t row = (int32_t)steps[step].first_row; row < (int32_t)steps[step].end_row; ++row)
      kernel(calls[steps[step].call].layer, arena, row, (uint8_t*)arena + steps[step].scratch);
  }}
}}
)",
                       wrapped_list(lowered_.layers.size(), call), wrapped_list(arena_.steps.size(), step), prefix_);
  }

  Lowered lowered_;
  const Graph& graph_;
  const Arena& arena_;
  std::string prefix_;
  std::string macro_;
  std::size_t index_bytes_;
  std::size_t table_bytes_ = 0;
};

}  // namespace

Code write_c(Lowered lowered, const Arena& arena, const CodeOptions& options) {
  return Writer(std::move(lowered), arena, options).finish();
}

}  // namespace hone::codegen
