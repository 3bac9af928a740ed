// The entry points for libFuzzer. --target=NAME chooses among kTargets; scripts/fuzz runs one.

#include <pthread.h>
#include <sanitizer/common_interface_defs.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "api/model_access.h"
#include "base/digest.h"
#include "base/platform/file.h"
#include "edit_graph.h"
#include "edit_message.h"
#include "exercise.h"
#include "formats/flat/archive.h"
#include "formats/flat/flat.h"
#include "formats/flat/shuffled_weights.h"
#include "formats/language/vocabulary.h"
#include "formats/samples/hdf5.h"
#include "graph/sparsity.h"
#include "graph/validate.h"
#include "hone/text.h"
#include "import/open_model.h"
#include "import/protobuf.h"
#include "ops/schema/infer_shapes.h"
#include "runtime/weight_file.h"
#include "tools/commands/quantize_settings.h"
#include "tools/data/labels.h"
#include "tools/data/open_data.h"
#include "tools/data/pixel_inputs.h"
#include "tools/data/sample_sets.h"
#include "tools/data/stored_labels.h"
#include "tools/data/stored_scaling.h"
#include "tools/evaluate/truth.h"
#include "tools/inspect/dump.h"
#include "tools/one_compat/config/command_schema.h"
#include "tools/one_compat/config/config.h"
#include "tools/one_compat/partition/connections.h"
#include "tools/one_compat/partition/part_file.h"
#include "tools/package/package.h"

namespace hone::fuzz {
namespace {

namespace fs = std::filesystem;

Bytes copy_of(std::string_view input) { return Bytes::copy_of(std::as_bytes(std::span(input))); }

/// The same for the same input, so that a fault can be repeated.
Dice dice_for(std::string_view input) { return Dice(std::hash<std::string_view>()(input)); }

/// In the working folder, which scripts/fuzz makes for the purpose.
fs::path put(const fs::path& path, std::string_view content) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

/// To refuse an input is no fault.
void attempt(const std::function<void()>& work) try { work(); } catch (const Error& error) {
  if (is_verbose()) fmt::print(stderr, "refused: {}\n", error.what());
}

void try_model(std::string_view input) {
  Dice dice = dice_for(input);
  const Module module = import_model(copy_of(input)).module;
  show(module);
  exercise(module, dice);
}

void try_flat(std::string_view input) {
  if (dice_for(input).one_in(8)) tools::format_dump(tools::inspect(put("model.tflite", input), {}));
  try_model(input);
}

/// An input of the target "run" is a model, and for each edit this mark and a seed.
constexpr std::string_view kEditMark = "EDIT";
constexpr std::size_t kEditBytes = kEditMark.size() + 4;

std::string_view without_edits(std::string_view input) {
  while (input.size() >= kEditBytes && input.substr(input.size() - kEditBytes).starts_with(kEditMark))
    input.remove_suffix(kEditBytes);
  return input;
}

/// Restores what the reader promises of a graph.
void settle(Graph& graph) {
  densify_for_readers(graph);
  flat::unshuffle_weights(graph);
  for (Tensor& tensor : graph.tensors) {
    // Within the file, a kernel that overran a constant would go unseen.
    if (tensor.is_constant()) tensor.data = Bytes::copy_of(tensor.data.view());
    if (!tensor.blocks) continue;
    const Tensor& scales = graph.tensors[tensor.blocks->scales];
    tensor.blocks->scale_type = scales.type;
    tensor.blocks->scale_data = scales.data;
  }
}

void try_edited(std::string_view input) {
  const std::string_view file = without_edits(input);
  Module module = read_flat(copy_of(file));
  for (std::size_t offset = file.size(); offset < input.size(); offset += kEditBytes) {
    Dice dice = dice_for(input.substr(offset, kEditBytes));
    edit(module, dice);
    validate(module);
  }
  for (Graph& graph : module.graphs) settle(graph);
  show(module);
  infer_shapes(module);
  Dice dice = dice_for(input);
  exercise(module, dice);
}

std::string add_edit(std::string_view input, std::string_view /*donor*/, Dice& dice) {
  const std::size_t edits = (input.size() - without_edits(input).size()) / kEditBytes;
  std::string result(
      input.substr(0, input.size() - kEditBytes * (edits > 8 ? dice.below(edits + 1) : edits > 0 && dice.one_in(2))));
  result += kEditMark;
  while (result.size() % kEditBytes != input.size() % kEditBytes) result += static_cast<char>(dice.bits());
  return result;
}

/// A folder travels as a message, whose fields from 100 on are its files. Returns false if the input has none.
bool put_folder(const fs::path& folder, std::string_view input, const std::vector<fs::path>& names) {
  constexpr std::uint32_t kFirstFile = 100;
  fs::remove_all(folder);
  for_each_field(input, [&](const Field& field) {
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (field.is(kFirstFile + index)) put(folder / names[index], field.bytes());
    }
  });
  return fs::exists(folder);
}

void try_path(const fs::path& path, Dice dice) {
  const Module module = tools::import_path(path).module;
  show(module);
  exercise(module, dice);
}

void try_tensorflow(std::string_view input) {
  if (!put_folder("saved", input,
                  {"saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"}))
    return try_model(input);
  try_path("saved", dice_for(input));
}

bool is_zip(std::string_view input) { return input.starts_with("PK"); }

void try_package(std::string_view input) {
  if (is_zip(input)) return try_path(put("package.zip", input), dice_for(input));
  put_folder("package", input, {tools::kManifestEntry, "m0.tflite", "m1.tflite"});
  try_path("package", dice_for(input));
}

/// As a file of samples of any form, as a single input, as their classes and labels, and as a folded normalisation.
void try_samples(std::string_view input) {
  Dice dice = dice_for(input);
  Module module{.graphs = {Graph{.inputs = {0}, .outputs = {0}}}};
  Tensor form{.name = "x", .type = dice.one_of({DataType::kFloat32, DataType::kUInt8}), .shape = {1, 4, 4, 3}};
  if (dice.one_in(4)) form.signature = {kUnknownSize, kUnknownSize, 4, 3};
  if (dice.one_in(8)) form = {.name = "x", .shape = {1, 1}, .signature = {1, kUnknownSize}};
  module.main().add(form);
  put("one.bin", std::string(form.byte_size(), '\0'));
  const tools::Host host{.warn = [](std::string_view) {}, .open_hdf5 = open_hdf5};
  const tools::ImageOptions images{.mean = {0},
                                   .resize = dice.one_of({Resize::kStretch, Resize::kCrop, Resize::kLetterbox})};
  for (const fs::path& path :
       {put("samples", input), put("images/a.png", input).parent_path(), put("arrays/a.npy", input).parent_path(),
        put("archives/a.npz", input).parent_path(), put("sounds/a.wav", input).parent_path()}) {
    attempt([&] {
      tools::in_memory(tools::thinned(tools::open_data(module, {{path.string()}, {}, images}, host, true).at(0), 32));
    });
  }
  attempt([&] { tools::Labels("samples").for_scores(2); });
  attempt([&] { tools::read_truth("samples", std::vector<std::string>{"a", "b c"}, 2); });
  module.metadata.push_back({"hone_normalization:x", Bytes::copy_of(std::as_bytes(std::span(input)))});
  attempt([&] { tools::input_form(module, 0, 0); });
}

/// As each kind of text that says what to do. It is only read: to run it would write wherever it says.
void try_config(std::string_view input) {
  const fs::path path = put("config", input);
  const tools::TaskContext context{.parse_own_command = [](const auto& /*words*/) { return tools::OwnCommand(); }};
  tools::Build build;
  attempt([&] { tools::add_config(build, path, context); });
  attempt([&] { tools::add_workflows(build, path, context); });
  attempt([&] { tools::read_quant_config(path); });
  attempt([&] { tools::read_part_file(path, "", ""); });
  attempt([&] { tools::read_connections(path); });
  attempt([&] { tools::CommandSchema(path).options(); });
}

/// As the TFLite metadata of a classifier, and as the archive after one: read, edited, and read again.
void try_metadata(std::string_view input) {
  Module module{.graphs = {Graph{.inputs = {0}, .outputs = {0}}}};
  module.main().add(Tensor{.name = "x", .shape = {1, 1, 1, 3}});
  const fs::path labels = put("labels.txt", "a\nb\nc\n");
  if (input.starts_with("PK")) {
    tools::store_labels(module, labels);
    module.archive = flat::find_archive(copy_of(input));
  } else {
    module.metadata.push_back({"TFLITE_METADATA", copy_of(input)});
  }
  for (int round = 0; round < 2; ++round) {
    tools::stored_labels(module, 0, {.warn = [](std::string_view) {}});
    attempt([&] { tools::stored_scaling(tools::input_form(module, 0, 0)); });
    attempt([&] { tools::record_scaling(module, {.mean = {2}}); });
    attempt([&] { tools::store_labels(module, labels); });
  }
}

void use_language_model(const Module& module) {
  const Model model = ModelAccess::wrap(module);
  attempt([&] {
    const Tokenizer tokenizer(model);
    attempt([&] { tokenizer.decode(tokenizer.encode_prompt(" the  <think>word né 12\n\xF0\x9F\x99\x82<s>")); });
    tokenizer.encode_chat(std::vector<Message>{{"system", "a"}, {"user", "b"}, {"assistant", "c"}, {"user", "d"}});
  });
  LanguageModel decoder(model);
  for (const std::size_t count : {7, 1}) decoder.feed(std::vector<std::int32_t>(count, 1), true);
}

/// As a GGUF or TFLite file, as a stored tokenizer, and as each file of a folder that is otherwise sound.
void try_language_model(std::string_view input) {
  attempt([&] { use_language_model(import_model(copy_of(input)).module); });
  attempt([&] {
    use_language_model({.graphs = {Graph()}, .metadata = {{std::string(kTokenizerMetadata), copy_of(input)}}});
  });
  const fs::path sound = "../../sound_folder";
  for (const char* name : {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}) {
    fs::copy(sound, "folder", fs::copy_options::overwrite_existing | fs::copy_options::recursive);
    attempt([&] { use_language_model(import_model(put(fs::path("folder") / name, input).parent_path()).module); });
  }
}

/// As a file of packed weights, also with a header that fits its list.
void try_weights(std::string_view input) {
  const auto read = [](const fs::path& path) {
    const Bytes file = map_file(path);
    for (const auto& [key, entry] : read_weight_file(file.view())) std::ignore = entry.is_whole();
  };
  read(put("weights.honepack", input));
  constexpr std::size_t kKeptBytes = 24, kHeaderBytes = 40, kEntryBytes = 32;
  if (input.size() < kHeaderBytes + kEntryBytes) return;
  const std::array<std::uint64_t, 2> fitting = {1, Digest().add(input.substr(kHeaderBytes, kEntryBytes)).value()};
  std::string mended(input);
  std::memcpy(&mended[kKeptBytes], fitting.data(), sizeof(fitting));
  read(put("weights.honepack", mended));
}

std::string any_bytes(std::string_view input, std::string_view donor, Dice& dice) {
  if (input.empty() || donor.empty()) return edit_bytes(input);
  return std::string(input).replace(dice.below(input.size()), dice.below(64),
                                    donor.substr(dice.below(donor.size()), dice.below(64)));
}

/// Mostly keeps the length, since offsets count from the ends.
std::string in_place(std::string_view input, std::string_view /*donor*/, Dice& dice) {
  std::string result = dice.one_in(4) ? edit_bytes(input) : std::string(input);
  edit_element(dice.one_of({DataType::kInt8, DataType::kInt16, DataType::kInt32, DataType::kInt32}),
               std::as_writable_bytes(std::span(result)), dice);
  return result;
}

std::string either(std::string_view input, std::string_view donor, Dice& dice) {
  return (dice.one_in(2) ? any_bytes : in_place)(input, donor, dice);
}

std::string zip_or_message(std::string_view input, std::string_view donor, Dice& dice) {
  return (is_zip(input) ? in_place : edit_message)(input, is_zip(donor) ? "" : donor, dice);
}

struct Target {
  std::string_view name;
  void (*test)(std::string_view input);
  std::string (*mutate)(std::string_view input, std::string_view donor, Dice& dice);
};

constexpr Target kTargets[] = {
    {"flat", try_flat, in_place},
    {"run", try_edited, add_edit},
    {"onnx", try_model, edit_message},
    {"tensorflow", try_tensorflow, edit_message},
    {"samples", try_samples, either},
    {"config", try_config, any_bytes},
    {"language", try_language_model, either},
    {"metadata", try_metadata, either},
    {"package", try_package, zip_or_message},
    {"weights", try_weights, either},
};

const Target* target = nullptr;

std::string_view view(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

std::size_t mutate(std::string_view input, std::string_view donor, unsigned seed, std::span<std::uint8_t> result) {
  Dice dice(seed);
  const std::string changed = target->mutate(input, donor, dice);
  const std::size_t size = std::min(changed.size(), result.size());
  std::copy_n(changed.begin(), size, result.begin());
  return size;
}

/// The process that reads HDF5 may die. That is an error of the file, for which libFuzzer must not keep the input.
void forget_fault_handlers() {
  __sanitizer_set_death_callback(nullptr);
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) std::signal(signal, SIG_DFL);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer declares them.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  for (const std::string_view argument : std::span(*arguments, *count)) {
    for (const Target& known : kTargets) {
      if (argument == fmt::format("--target={}", known.name)) target = &known;
    }
  }
  if (target == nullptr) report_fault("no --target=NAME names a target");
  ::pthread_atfork(nullptr, nullptr, forget_fault_handlers);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  attempt([&] { target->test(view(data, size)); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  return mutate(view(data, size), {}, seed, {data, capacity});
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size, const std::uint8_t* donor,
                                                 std::size_t donor_size, std::uint8_t* result, std::size_t capacity,
                                                 unsigned seed) {
  return mutate(view(data, size), view(donor, donor_size), seed, {result, capacity});
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)

}  // namespace hone::fuzz
