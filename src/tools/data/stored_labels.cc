#include "tools/data/stored_labels.h"

#include "base/split_list.h"
#include "base/text.h"
#include "formats/flat/archive.h"
#include "formats/metadata/edge_metadata.h"
#include "formats/text/text_file.h"
#include "tools/data/class_scores.h"
#include "tools/data/labels.h"
#include "tools/package/zip_archive.h"
#include "tools/text/console.h"

namespace hone::tools {
namespace {

/// All of them, or the one that is wanted.
Entries appended_files(const Module& module, const std::string& wanted = {}) {
  if (!module.archive.present()) return {};
  return in_context([] { return std::string("the archive after the model"); },
                    [&] {
                      std::vector<std::byte> alone;
                      flat::append_archive(alone, module.archive);
                      ZipReader archive{Bytes(std::move(alone))};
                      Entries files;
                      for (std::size_t index = 0; index < archive.size(); ++index) {
                        if (const std::string name = archive.name(index); wanted.empty() || name == wanted)
                          files[name] = archive.read(index);
                      }
                      return files;
                    });
}

}  // namespace

std::vector<std::string> stored_labels(const Module& module, std::size_t output, const Host& host) try {
  const std::string name = read_label_file(find_edge_metadata(module), output);
  if (name.empty()) return {};
  const Entries files = appended_files(module, name);
  require(!files.empty(), "its metadata names the file {}, which does not follow the model", quote(name));
  std::vector<std::string> labels =
      split_lines(in_context([&] { return quote(name); }, [&] { return with_plain_line_ends(files.at(name)); }));
  for (std::string& label : labels) label = std::string(trimmed(label));
  return labels;
} catch (const Error& error) {
  host.warn(fmt::format("{}: its labels cannot be read: {}", module.source, error.what()));
  return {};
}

void store_labels(Module& module, const std::filesystem::path& file) {
  const Labels labels(file);
  const Graph& graph = module.main();
  Entries files = in_module(module, [&] { return appended_files(module); });
  std::vector<EdgeEdit> outputs = unchanged_edges(graph.outputs.size());
  std::vector<std::string> forms;
  std::string name;
  for (EdgeEdit& edit : outputs) {
    const Tensor& output = graph.tensors[graph.outputs[edit.source]];
    forms.push_back(quote(output.name) + " " + format_type(output.type, output.shape));
    const std::size_t classes = output.shape.empty() ? 0 : class_count(output.shape);
    const std::span<const std::string> names = labels.for_scores(classes);
    if (names.size() != classes) continue;
    const std::string text = join(std::vector(names.begin(), names.end()), "\n") + "\n";
    const auto is_taken = [&] { return files.contains(name) && files.at(name).text() != text; };
    for (int number = 1; name.empty() || is_taken(); ++number)
      name = number == 1 ? "labels.txt" : fmt::format("labels{}.txt", number);
    files[edit.label_file = name] = Bytes::copy_of(std::as_bytes(std::span(text)));
  }
  require(!name.empty(), "{} holds {}, but no output has as many scores: {}", file.string(),
          count_of(labels.for_scores(0).size(), "label"), join(forms, ", "));
  in_module(module, [&] { edit_edge_metadata(module, unchanged_edges(graph.inputs.size()), outputs); });
  module.archive = make_zip(files);
}

}  // namespace hone::tools
