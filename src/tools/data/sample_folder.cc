#include "tools/data/sample_folder.h"

#include <algorithm>
#include <iterator>

#include "base/check.h"
#include "base/text.h"
#include "formats/samples/image_file.h"
#include "formats/samples/wav.h"

namespace hone::tools {
namespace {

namespace fs = std::filesystem;

/// From the worst to the best.
enum class FileKind { kNone, kRaw, kRecording, kArchive, kArray, kImage };

FileKind kind_of_file(const fs::path& path) {
  if (has_extension(path, ".npy")) return FileKind::kArray;
  if (has_extension(path, ".npz")) return FileKind::kArchive;
  if (is_recording_name(path)) return FileKind::kRecording;
  return is_image_file(path) ? FileKind::kImage : FileKind::kRaw;
}

FileKind best_kind(const fs::path& root, const std::vector<std::string>& names) {
  FileKind best = FileKind::kNone;
  std::ptrdiff_t raw = 0;
  std::ptrdiff_t unnamed_images = 0;
  for (const std::string& name : names) {
    const FileKind kind = kind_of_file(root / name);
    const bool is_unnamed_image = kind == FileKind::kImage && !is_image_name(name);
    raw += kind == FileKind::kRaw ? 1 : 0;
    unnamed_images += is_unnamed_image ? 1 : 0;
    if (!is_unnamed_image) best = std::max(best, kind);
  }
  // Among many raw files, a few may start as a picture does.
  return unnamed_images > 0 && unnamed_images >= raw ? FileKind::kImage : best;
}

struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> folders;
  std::vector<std::string> ignored;

  /// Links to folders are followed only at the top, so that none makes a cycle.
  void add(const fs::path& root, const fs::path& relative) {
    std::error_code error;
    const fs::directory_iterator entries(root / relative, error);
    require(!error, "{}: cannot open the folder: {}", (root / relative).string(), error.message());
    for (const fs::directory_entry& entry : entries) {
      const fs::path name = entry.path().filename();
      const bool is_folder = entry.is_directory(error);
      const bool is_ignored =
          name.string().starts_with('.') || (is_folder && !relative.empty() && entry.is_symlink(error));
      (is_ignored ? ignored : is_folder ? folders : files).push_back((relative / name).string());
    }
  }
};

}  // namespace

SampleFolder::SampleFolder(const fs::path& path) {
  Listing top;
  top.add(path, {});
  Listing below{.folders = top.folders};
  const FileKind best_at_top = best_kind(path, top.files);
  while (best_at_top != FileKind::kImage && !below.folders.empty()) {
    const std::string folder = std::move(below.folders.back());
    below.folders.pop_back();
    below.add(path, folder);
  }
  skipped = std::move(top.ignored);
  const auto skip = [&](const std::vector<std::string>& names) {
    std::ranges::copy(names, std::back_inserter(skipped));
  };
  const FileKind best = std::max(best_at_top, best_kind(path, below.files));
  if (best > best_at_top) {
    files = std::move(below.files);
    classes = std::move(top.folders);
    skip(top.files);
    skip(below.ignored);
  } else {
    files = std::move(top.files);
    skip(top.folders);
  }
  const auto is_unlike = [&](const std::string& name) {
    return best != FileKind::kRaw && kind_of_file(path / name) != best;
  };
  std::ranges::copy_if(files, std::back_inserter(skipped), is_unlike);
  std::erase_if(files, is_unlike);
  // Folder by folder: as text, "a b/1" would come before "a/1".
  const auto rank = [](char letter) { return letter == '/' ? 0 : static_cast<unsigned char>(letter); };
  std::ranges::sort(files, [&](const std::string& a, const std::string& b) {
    return std::ranges::lexicographical_compare(a, b, {}, rank, rank);
  });
  std::ranges::sort(classes);
  std::ranges::sort(skipped);
}

bool has_extension(const fs::path& path, std::string_view extension) {
  return to_lower(path.extension().string()) == extension;
}

}  // namespace hone::tools
