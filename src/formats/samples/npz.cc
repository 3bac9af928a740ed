#include "formats/samples/npz.h"

#include <zip.h>

#include <algorithm>
#include <string_view>

#include "base/check.h"

namespace hone {
namespace {

constexpr std::string_view kExtension = ".npy";

class EntryReader {
 public:
  EntryReader(std::shared_ptr<zip> archive, const zip_stat_t& entry)
      : archive_(std::move(archive)), index_(entry.index), size_(entry.size) {}

  Bytes operator()(std::size_t offset, std::size_t size) {
    if (!file_ || offset < position_) start_over();
    while (position_ < offset) take(std::min(offset - position_, kPieceBytes));
    return Bytes(take(size));
  }

 private:
  static constexpr std::size_t kPieceBytes = 1 << 20;

  void start_over() {
    zip_file_t* file = zip_fopen_index(archive_.get(), index_, 0);
    if (file == nullptr) fail("cannot unpack it: {}", zip_strerror(archive_.get()));
    file_.reset(file, zip_fclose);
    position_ = 0;
  }

  std::size_t read(std::byte* target, std::size_t size) {
    const zip_int64_t count = zip_fread(file_.get(), target, size);
    if (count < 0) fail("cannot unpack it: {}", zip_file_strerror(file_.get()));
    return count;
  }

  std::vector<std::byte> take(std::size_t size) {
    std::vector<std::byte> data;
    // By pieces, since a damaged archive may state any size.
    while (data.size() < size) {
      const std::size_t piece = std::min(size - data.size(), kPieceBytes);
      data.resize(data.size() + piece);
      require(read(&data[data.size() - piece], piece) == piece, "the archive is truncated");
    }
    position_ += size;
    // The checksum is tested by a read past the end.
    if (std::byte extra{}; position_ == size_) read(&extra, 1);
    return data;
  }

  std::shared_ptr<zip> archive_;
  std::shared_ptr<zip_file_t> file_;
  std::size_t index_;
  std::size_t size_;
  std::size_t position_ = 0;
};

}  // namespace

bool NpzFile::has_magic(const Bytes& file) {
  return file.text().starts_with("PK\x03\x04") || file.text().starts_with("PK\x05\x06");
}

NpzFile::NpzFile(const std::filesystem::path& path) {
  int code = 0;
  zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, &code);
  if (archive == nullptr) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    fail("{}: cannot read it as a .npz file: {}", path.string(), cause);
  }
  archive_.reset(archive, zip_discard);
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    const char* found = zip_get_name(archive, index, 0);
    const std::string_view name = found == nullptr ? "" : found;
    if (name.ends_with(kExtension)) keys_.emplace_back(name.substr(0, name.size() - kExtension.size()));
  }
}

NpyArray NpzFile::open(const std::string& key) const {
  zip_stat_t entry;
  if (zip_stat(archive_.get(), (key + std::string(kExtension)).c_str(), 0, &entry) != 0) {
    fail("cannot unpack it: {}", zip_strerror(archive_.get()));
  }
  // Copies of the array share one position in the stream.
  return {entry.size, [reader = std::make_shared<EntryReader>(archive_, entry)](std::size_t offset, std::size_t size) {
            return (*reader)(offset, size);
          }};
}

}  // namespace hone
