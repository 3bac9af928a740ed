#include "tools/data/open_data.h"

#include <algorithm>

#include "base/platform/file.h"
#include "base/split_list.h"
#include "base/text.h"
#include "formats/samples/image_file.h"
#include "formats/samples/npz.h"
#include "formats/text/spelling.h"
#include "formats/text/text_file.h"
#include "quantize/masks.h"
#include "tools/data/input_files.h"
#include "tools/data/load_image.h"
#include "tools/data/load_input.h"
#include "tools/data/pixel_inputs.h"
#include "tools/data/sample_files.h"
#include "tools/data/sample_folder.h"

namespace hone::tools {
namespace {

namespace fs = std::filesystem;

std::string quote_all(std::span<const std::string> names) {
  constexpr std::size_t kMostNames = 5;
  std::vector<std::string> quoted;
  for (const std::string& name : names.first(std::min(names.size(), kMostNames))) quoted.push_back(quote(name));
  if (names.size() > kMostNames) quoted.push_back(fmt::format("and {} more", names.size() - kMostNames));
  return names.empty() ? "none" : join(quoted, ", ");
}

/// The first key of the file that is a name of the input, or of any input.
std::optional<std::string> find_key(const NpzFile& file, std::span<const InputName> names,
                                    std::optional<std::size_t> position) {
  for (const InputName& name : names) {
    const bool is_wanted = name.position == position.value_or(name.position);
    if (is_wanted && std::ranges::count(file.keys(), name.name) > 0) return name.name;
  }
  return std::nullopt;
}

/// Finds the array of one input in .npz files. It outlives the module, as samples do.
struct ArchiveReader {
  Tensor input;
  std::vector<InputName> names;
  std::size_t position = 0;
  std::size_t inputs = 0;
  bool serves_all = false;

  ArrayOfInput open(const fs::path& path) const {
    const NpzFile file(path);
    const std::vector<std::string>& keys = file.keys();
    std::optional<std::string> key = find_key(file, names, position);
    if (!key && keys.size() == 1 && (!serves_all || inputs == 1)) key = keys[0];
    // What numpy.savez() calls the arrays that it is given no names for.
    const std::string numbered = fmt::format("arr_{}", position);
    if (!key && keys.size() == inputs && std::ranges::count(keys, numbered) > 0) key = numbered;
    require(key.has_value(), "{}: it has no array for input {}; it has {}", path.string(), quote(input.name),
            quote_all(keys));
    const auto source = [&] { return fmt::format("{}: array {}", path.string(), quote(*key)); };
    return {source(), in_context(source, [&] { return file.open(*key); }), input};
  }
};

class Opener {
 public:
  Opener(const Module& module, const DataRequest& request, const Host& host, int index)
      : module_(module), request_(request), host_(host), index_(index), graph_(module.graphs[index]) {}

  DataFormat format_of(const fs::path& path) const {
    return request_.format ? *request_.format : find_data_format(path);
  }

  /// From one file for each input.
  std::vector<Column> open(std::span<const fs::path> paths) const {
    std::vector<Column> columns(paths.size());
    std::vector<ArrayOfInput> arrays;
    std::vector<std::size_t> array_positions;
    for (std::size_t position = 0; position < paths.size(); ++position) {
      const fs::path& path = paths[position];
      const DataFormat format = format_of(path);
      const bool serves_all = std::ranges::count(paths, path) == std::ssize(paths);
      if (format == DataFormat::kFolder) {
        columns[position] = open_folder(path, position, serves_all);
      } else if (format == DataFormat::kList) {
        columns[position] = open_list(path, position, serves_all);
      } else if (format == DataFormat::kHdf5) {
        columns[position] = open_table(path, position);
      } else {
        arrays.push_back(format == DataFormat::kNpz ? archive_reader(position, serves_all).open(path)
                                                    : open_npy(path, position));
        array_positions.push_back(position);
      }
    }
    std::size_t next = 0;
    for (Column& column : array_columns(arrays)) columns[array_positions[next++]] = std::move(column);
    for (std::size_t position = 0; position < columns.size(); ++position)
      columns[position].is_mask = is_float(input(position).type) && may_hold_mask(graph_, graph_.inputs[position]);
    return columns;
  }

 private:
  Tensor input(std::size_t position) const { return input_form(module_, index_, position); }

  ArrayOfInput open_npy(const fs::path& path, std::size_t position) const {
    const Bytes file = map_file(path);
    return {path.string(), in_context([&] { return path.string(); }, [&] { return NpyArray(file); }), input(position)};
  }

  ArchiveReader archive_reader(std::size_t position, bool serves_all) const {
    return {input(position), input_names(module_, index_), position, graph_.inputs.size(), serves_all};
  }

  Column open_table(const fs::path& path, std::size_t position) const {
    require(host_.open_hdf5 != nullptr,
            "{}: only the command reads HDF5; from Python, read it with h5py and pass the samples", path.string());
    const std::shared_ptr<const SampleTable> table =
        in_context([&] { return path.string(); }, [&] { return host_.open_hdf5(path); });
    return table_column(path.string(), table, input(position), position, graph_.inputs.size());
  }

  Column open_files(const fs::path& source, const ArchiveReader& reader, const fs::path& folder,
                    std::vector<std::string> names) const {
    const auto shared = std::make_shared<const std::vector<std::string>>(std::move(names));
    const auto file_of = [folder, shared](std::int64_t number) { return folder / (*shared)[number]; };
    const auto load = [reader, images = request_.images](const fs::path& path) {
      if (!has_extension(path, ".npz")) return load_input(path, reader.input, images);
      const ArrayOfInput entry = reader.open(path);
      return in_context([&] { return entry.source; }, [&] { return load_array(entry.array, entry.input); });
    };
    Column column = file_column(source.string(), reader.input, std::ssize(*shared), file_of, load);
    if (const std::string warning = column.count > 0 ? sample_rate_warning(file_of(0)) : ""; !warning.empty())
      host_.warn(warning);
    return column;
  }

  Column open_list(const fs::path& path, std::size_t position, bool serves_all) const {
    const std::size_t wanted = serves_all ? graph_.inputs.size() : 1;
    std::vector<std::string> names;
    std::size_t line_number = 0;
    std::error_code ignored;
    for (const std::string& line : read_lines(path)) {
      ++line_number;
      std::vector<std::string> words = {std::string(trimmed(line))};
      if (words[0].empty()) continue;
      // Where a line names one file, the name needs no quotes.
      if (!fs::exists(words[0], ignored) && !fs::exists(path.parent_path() / words[0], ignored))
        words = in_context([&] { return fmt::format("{}:{}", path.string(), line_number); },
                           [&] { return split_quoted(line); });
      if (words.size() == 1 && has_extension(words[0], ".npz")) words.resize(wanted, std::string(words[0]));
      if (words.size() != wanted) {
        fail("{}:{}: sample {} has {}, but needs {}, one for each input; put quotes round a path with spaces",
             path.string(), line_number, names.size(), count_of(words.size(), "file"), wanted);
      }
      names.push_back(std::move(words[serves_all ? position : 0]));
    }
    // ONE looks in the working directory. A list that lies with its files should work from anywhere.
    const bool is_beside =
        !names.empty() && !fs::exists(names[0], ignored) && fs::exists(path.parent_path() / names[0], ignored);
    return open_files(path, archive_reader(position, serves_all), is_beside ? path.parent_path() : fs::path(),
                      std::move(names));
  }

  Column open_folder(const fs::path& path, std::size_t position, bool serves_all) const {
    SampleFolder folder(path);
    if (!folder.skipped.empty() && (position == 0 || !serves_all)) {
      host_.warn(fmt::format("{}: skipped what is hidden, a folder, or unlike the samples: {}", path.string(),
                             quote_all(folder.skipped)));
    }
    return open_files(path, archive_reader(position, serves_all), path, std::move(folder.files));
  }

  const Module& module_;
  const DataRequest& request_;
  const Host& host_;
  int index_;
  const Graph& graph_;
};

bool holds_archives(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return false;
  const SampleFolder folder(path);
  return !folder.files.empty() && has_extension(folder.files[0], ".npz");
}

ModuleSamples open_graphs(const Module& module, const DataRequest& request, const Host& host, bool must_be_finite) {
  ModuleSamples data;
  std::vector<std::string> rest = request.arguments;
  const int graph_count = static_cast<int>(module.graphs.size());
  for (int index = 1; index < graph_count; ++index) {
    const std::vector<InputName> names = input_names(module, index);
    std::vector<std::string> own;
    std::erase_if(rest, [&](const std::string& argument) {
      const bool is_own = find_name(names, argument) != nullptr;
      if (is_own) own.push_back(argument);
      return is_own;
    });
    if (own.empty()) continue;
    const Opener opener(module, request, host, index);
    data[index] = join_columns(opener.open(match_input_files(module, own, index)), must_be_finite);
  }

  const Opener first(module, request, host, 0);
  std::error_code ignored;
  const bool is_one_file = rest.size() == 1 && fs::is_regular_file(rest[0], ignored);
  const DataFormat format = is_one_file ? first.format_of(rest[0]) : DataFormat::kNpy;
  if (rest.size() == 1 && holds_archives(rest[0])) {
    data[0] = join_columns(first.open(std::vector<fs::path>(module.main().inputs.size(), rest[0])), must_be_finite);
    return data;
  }
  if (format == DataFormat::kNpy || format == DataFormat::kFolder || module.main().inputs.empty()) {
    data[0] = join_columns(first.open(match_input_files(module, rest)), must_be_finite);
    return data;
  }
  const std::optional<NpzFile> archive = format == DataFormat::kNpz ? std::optional(NpzFile(rest[0])) : std::nullopt;
  for (int index = 0; index < graph_count; ++index) {
    const Opener opener(module, request, host, index);
    if (index > 0 &&
        (data.contains(index) || !archive || !find_key(*archive, input_names(module, index), std::nullopt)))
      continue;
    data[index] =
        join_columns(opener.open(std::vector<fs::path>(module.graphs[index].inputs.size(), rest[0])), must_be_finite);
  }
  return data;
}

}  // namespace

DataFormat parse_data_format(std::string_view word) {
  return parse_choice<DataFormat>(word, {{"h5", DataFormat::kHdf5},
                                         {"hdf5", DataFormat::kHdf5},
                                         {"list", DataFormat::kList},
                                         {"filelist", DataFormat::kList},
                                         {"dir", DataFormat::kFolder},
                                         {"directory", DataFormat::kFolder},
                                         {"npy", DataFormat::kNpy},
                                         {"npz", DataFormat::kNpz}});
}

DataFormat find_data_format(const fs::path& path) {
  constexpr std::size_t kTextProbeBytes = 4096;
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return DataFormat::kFolder;
  const Bytes file = map_file(path);
  const std::string_view text(file.as<char>().data(), std::min(file.size(), kTextProbeBytes));
  const std::string extension = to_lower(path.extension().string());
  if (NpyArray::has_magic(file)) return DataFormat::kNpy;
  if (NpzFile::has_magic(file)) return DataFormat::kNpz;
  if (text.starts_with("\x89HDF") || extension == ".h5" || extension == ".hdf5") return DataFormat::kHdf5;
  if (extension == ".npy") return DataFormat::kNpy;
  if (extension == ".npz") return DataFormat::kNpz;
  require(!is_image_file(path), "{}: give the folder that holds the images, not one of them", path.string());
  require(text.find('\0') == std::string_view::npos,
          "{}: samples are a .npy, .npz or HDF5 file, a list of files in UTF-8, or a folder; this is none of them",
          path.string());
  return DataFormat::kList;
}

ModuleSamples open_data(const Module& module, const DataRequest& request, const Host& host, bool must_be_finite) {
  if (request.arguments.empty()) return {};
  ModuleSamples data = open_graphs(module, request, host, must_be_finite);
  bool has_pictures = false;
  for (const auto& [index, samples] : data) {
    if (samples.count == 0) continue;
    for (const Tensor& input : samples.at(0)) has_pictures |= is_from_image(input) || folded_into(input) != nullptr;
  }
  if (request.images.is_given() && !has_pictures)
    host.warn("--mean, --std, --bgr and resizing are for images, and the data has none; arrays are taken as they are");
  return data;
}

}  // namespace hone::tools
