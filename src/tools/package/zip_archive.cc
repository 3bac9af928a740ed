#include "tools/package/zip_archive.h"

#include <zip.h>

#include <algorithm>
#include <ctime>

#include "base/check.h"
#include "base/text.h"

namespace hone::tools {
namespace {

/// What is read from a zip may take the larger of these.
constexpr std::size_t kAlwaysUnpacked = std::size_t{64} << 20;
constexpr std::size_t kMostGrowth = 100;

}  // namespace

ZipReader::ZipReader(Bytes file)
    : file_(std::move(file)), budget_(std::max(kAlwaysUnpacked, kMostGrowth * file_.size())) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(file_.data(), file_.size(), 0, &error);
  zip_t* archive = source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr;
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive == nullptr) zip_source_free(source);
  require(archive != nullptr, "cannot open it as a zip: {}", cause);
  archive_.reset(archive, zip_discard);
}

std::size_t ZipReader::size() const { return zip_get_num_entries(archive_.get(), 0); }

std::string ZipReader::name(std::size_t index) const {
  const char* name = zip_get_name(archive_.get(), index, 0);
  zip_uint8_t system = 0;
  zip_uint32_t attributes = 0;
  check(name != nullptr && zip_file_get_external_attributes(archive_.get(), index, 0, &system, &attributes) == 0);
  constexpr unsigned kUnixLink = 0xA;
  require(system != ZIP_OPSYS_UNIX || attributes >> 28 != kUnixLink, "{} is a link, which a zip must not hold",
          quote(name));
  return name;
}

Bytes ZipReader::read(std::size_t index) {
  zip_stat_t stated;
  check(zip_stat_index(archive_.get(), index, 0, &stated) == 0);
  require(stated.size <= budget_, "it would unpack to {} bytes, which is over {} times the zip; unzip the package",
          stated.size, kMostGrowth);
  budget_ -= stated.size;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  check(file != nullptr);
  // By pieces, since the stated size may be a lie. The last read, past the end, tests the checksum.
  constexpr std::size_t kPiece = 1 << 20;
  std::vector<std::byte> data;
  for (zip_int64_t count = 1; count > 0 && data.size() <= stated.size;) {
    const std::size_t done = data.size();
    data.resize(std::min<std::size_t>(done + kPiece, stated.size + 1));
    count = zip_fread(file.get(), &data[done], data.size() - done);
    if (count < 0) fail("cannot unpack it: {}", zip_file_strerror(file.get()));
    data.resize(done + count);
  }
  require(data.size() == stated.size, "it does not have the {} bytes that the zip states", stated.size);
  return Bytes(std::move(data));
}

void ZipReader::check(bool succeeded) const {
  if (!succeeded) fail("cannot unpack it: {}", zip_strerror(archive_.get()));
}

Bytes make_zip(const Entries& entries) {
  std::tm date{.tm_mday = 2, .tm_year = 80, .tm_isdst = -1};
  // In memory, since the library's own drafts would outlive a kill.
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr),
                                                         zip_discard);
  require(archive != nullptr, "cannot write: out of memory");
  zip_source_keep(memory.get());
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("cannot write: {}", zip_strerror(archive.get()));
  };
  for (const auto& [name, content] : entries) {
    zip_source_t* source = zip_source_buffer(archive.get(), content.data(), content.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_mtime(archive.get(), index, std::mktime(&date), 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
  zip_stat_t made;
  const bool is_open = zip_source_stat(memory.get(), &made) == 0 && zip_source_open(memory.get()) == 0;
  std::vector<std::byte> file(is_open ? made.size : 0);
  require(is_open && zip_source_read(memory.get(), file.data(), file.size()) == std::ssize(file),
          "cannot write: out of memory");
  return Bytes(std::move(file));
}

}  // namespace hone::tools
