#include "import/tensorflow/checkpoint.h"

#include <array>
#include <bit>
#include <cstring>

#include "base/platform/file.h"
#include "base/text.h"
#include "import/protobuf.h"
#include "import/tensorflow/graph_def.h"

namespace hone::tensorflow {

/// Where a slice of a variable lies along one axis.
struct Extent {
  std::int64_t start = 0;
  /// -1 for the whole axis.
  std::int64_t length = -1;
};

namespace {

void require_sound(bool condition) { require(condition, "the file is damaged or cut short"); }

template <class T>
T load(std::string_view bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), sizeof(value));
  return value;
}

/// CRC-32C, eight bytes at a time, and then rotated and offset as LevelDB stores it.
std::uint32_t checksum(std::string_view bytes) {
  static const auto kTables = [] {
    std::array<std::array<std::uint32_t, 256>, 8> tables{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& table : tables) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
        table[byte] = crc;
      }
    }
    return tables;
  }();
  std::uint32_t crc = ~0U;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const std::uint64_t word = load<std::uint64_t>(bytes) ^ std::exchange(crc, 0);
#pragma GCC unroll 8
    for (unsigned place = 0; place < 8; ++place) crc ^= kTables[7 - place][(word >> (8 * place)) & 255U];
  }
  for (const char byte : bytes) crc = (crc >> 8U) ^ kTables[0][(crc ^ static_cast<std::uint8_t>(byte)) & 255U];
  return std::rotr(~crc, 15) + 0xA282EAD8U;
}

std::string_view take(std::string_view& bytes, std::uint64_t count) {
  require_sound(count <= bytes.size());
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0;; shift += 7) {
    require_sound(shift < 64);
    const auto byte = load<std::uint8_t>(take(bytes, 1));
    number |= std::uint64_t{byte & 127U} << shift;
    if (byte < 128) return number;
  }
}

/// The block whose offset and size come next in `handle`. After it stand its kind of compression and its checksum.
std::string_view take_block(std::string_view file, std::string_view& handle) {
  take(file, take_varint(handle));
  const std::string_view block = take(file, take_varint(handle));
  const char compression = take(file, 1)[0];
  require_sound(load<std::uint32_t>(take(file, 4)) == checksum({block.data(), block.size() + 1}));
  require(compression == 0, "a compressed index is not supported");
  return block;
}

/// Each key repeats a start of the one before. A block ends in an array of offsets for searching, and its length.
void for_each_record(std::string_view block, const std::function<void(const std::string&, std::string_view)>& visit) {
  constexpr std::size_t kLongestKey = 4096;
  require_sound(block.size() >= 4);
  const std::uint64_t tail = 4 + 4 * std::uint64_t{load<std::uint32_t>(block.substr(block.size() - 4))};
  require_sound(tail <= block.size());
  block.remove_suffix(tail);
  for (std::string key; !block.empty();) {
    const std::uint64_t shared = take_varint(block);
    const std::uint64_t own = take_varint(block);
    const std::uint64_t size = take_varint(block);
    require_sound(shared <= key.size() && own <= kLongestKey - shared);
    key.resize(shared);
    key += take(block, own);
    visit(key, take(block, size));
  }
}

std::vector<Extent> read_extents(std::string_view message) {
  enum { kStart = 1, kLength = 2 };
  std::vector<Extent> extents;
  for_each_field(message, [&](const Field& field) {
    Extent& extent = extents.emplace_back();
    for_each_field(field.bytes(), [&](const Field& part) {
      if (part.is(kStart)) extent.start = to_size(part.integer());
      if (part.is(kLength)) extent.length = to_size(part.integer());
    });
  });
  return extents;
}

/// In TensorFlow's ordered code: big-endian, behind as many flipped bits as there are bytes.
std::string ordered_code(std::int64_t number) {
  const auto length =
      static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(std::max(number, ~number)))) / 7 + 1;
  const std::uint64_t bits = static_cast<std::uint64_t>(number) ^ (((std::uint64_t{1} << length) - 1) << (7 * length));
  std::string code;
  for (unsigned place = length; place-- > 0;) code += static_cast<char>(bits >> (8 * place));
  return code;
}

std::string slice_key(const std::string& name, const std::vector<Extent>& extents) {
  std::string key = '\0' + name + '\0' + '\1';
  key += extents.empty() ? std::string(1, '\0') : std::string{'\1', static_cast<char>(extents.size())};
  for (const Extent& extent : extents) key += ordered_code(extent.start) + ordered_code(extent.length);
  return key;
}

void paste(const Tensor& slice, const std::vector<Extent>& extents, const Shape& shape, std::span<std::byte> whole) {
  const std::int64_t row = slice.shape.empty() ? 1 : slice.shape.back();
  const std::size_t width = element_size(slice.type);
  for (std::int64_t from = 0; from < slice.elements(); from += row) {
    std::int64_t to = 0;
    for (int axis = 0; axis < rank_of(shape); ++axis) {
      const std::int64_t inside = from / element_count(slice.shape, axis + 1, rank_of(shape)) % slice.shape[axis];
      to = to * shape[axis] + extents[axis].start + inside;
    }
    std::memcpy(&whole[to * width], slice.data.data() + from * width, row * width);
  }
}

}  // namespace

struct Checkpoint::Entry {
  std::int64_t type = 0;
  Shape shape;
  std::int64_t shard = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint32_t checksum = 0;
  std::vector<std::vector<Extent>> slices;
};

void Checkpoint::open() {
  enum { kNumShards = 1, kEndianness = 2 };
  constexpr std::size_t kFooterSize = 48;
  constexpr std::uint64_t kMagic = 0xDB4775248B80FB57;
  const std::string_view file = index_.text();
  require_sound(file.size() >= kFooterSize && load<std::uint64_t>(file.substr(file.size() - 8)) == kMagic);
  std::string_view footer = file.substr(file.size() - kFooterSize);
  take_block(file, footer);
  const char* read_up_to = file.data();
  for_each_record(take_block(file, footer), [&](const std::string& /*last_key*/, std::string_view handle) {
    const std::string_view block = take_block(file, handle);
    require_sound(std::exchange(read_up_to, block.data() + block.size()) <= block.data());
    for_each_record(block, [&](const std::string& key, std::string_view value) { entries_[key] = value; });
  });
  std::int64_t shards = 0;
  for_each_field(entries_[""], [&](const Field& field) {
    if (field.is(kNumShards)) shards = field.integer();
    require(!field.is(kEndianness) || field.integer() == 0, "a big-endian checkpoint is not supported");
  });
  require_sound(shards > 0);
  shard_count_ = shards;
}

Checkpoint::Entry Checkpoint::find(const std::string& key) const {
  enum { kDtype = 1, kShape = 2, kShardId = 3, kOffset = 4, kSize = 5, kCrc32c = 6, kSlices = 7 };
  const auto found = entries_.find(key);
  require(found != entries_.end(), "it is missing");
  Entry entry;
  for_each_field(found->second, [&](const Field& field) {
    if (field.is(kDtype)) entry.type = field.integer();
    if (field.is(kShape)) entry.shape = read_shape(field.bytes()).value_or(Shape{kUnknownSize});
    if (field.is(kShardId)) entry.shard = field.integer();
    if (field.is(kOffset)) entry.offset = field.integer();
    if (field.is(kSize)) entry.size = field.integer();
    if (field.is(kCrc32c)) entry.checksum = field.fixed();
    if (field.is(kSlices)) entry.slices.push_back(read_extents(field.bytes()));
  });
  require_sound(is_known(entry.shape) && entry.shard >= 0 && entry.shard < shard_count_);
  return entry;
}

Tensor Checkpoint::read_stored(const Entry& entry) {
  const DataType type = read_type(entry.type);
  std::string path = fmt::format("{}.data-{:05}-of-{:05}", prefix_.string(), entry.shard, shard_count_);
  Bytes& shard = shards_[entry.shard];
  if (!shard.present()) shard = map_file(path);
  return in_context([&] { return path; },
                    [&] {
                      std::string_view rest = shard.text();
                      take(rest, entry.offset);
                      const std::string_view stored = take(rest, entry.size);
                      require(checksum(stored) == entry.checksum, "the file is damaged: a checksum is wrong");
                      return read_elements(type, entry.shape, shard, stored);
                    });
}

Tensor Checkpoint::join_slices(const std::string& key, const Entry& entry) {
  Tensor whole{.type = read_type(entry.type), .shape = entry.shape};
  std::vector<Tensor> slices;
  std::int64_t covered = 0;
  for (const std::vector<Extent>& extents : entry.slices) {
    require_sound(extents.size() == whole.shape.size());
    const Tensor& slice = slices.emplace_back(read_stored(find(slice_key(key, extents))));
    require_sound(slice.type == whole.type && slice.shape.size() == whole.shape.size());
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      require_sound(extents[axis].start + slice.shape[axis] <= whole.shape[axis]);
    }
    covered += slice.elements();
    require_sound(covered <= whole.elements());
  }
  require_sound(covered == whole.elements());
  std::vector<std::byte> bytes(whole.byte_size());
  for (std::size_t index = 0; index < slices.size(); ++index) {
    paste(slices[index], entry.slices[index], whole.shape, bytes);
  }
  whole.data = Bytes(std::move(bytes));
  return whole;
}

Tensor Checkpoint::read(std::string_view key) {
  std::string path = prefix_.string() + ".index";
  if (shard_count_ == 0) {
    index_ = map_file(path);
    entries_.clear();
    in_context([&] { return path; }, [&] { open(); });
  }
  const Entry entry = in_context([&] { return path + ": " + quote(key); }, [&] { return find(std::string(key)); });
  if (entry.slices.empty()) return read_stored(entry);
  return in_context([&] { return path + ": a slice of " + quote(key); },
                    [&] { return join_slices(std::string(key), entry); });
}

void Checkpoint::release_pages() const {
  for (const auto& shard : shards_) {
    shard.second.check_unchanged();
    shard.second.release_pages();
  }
}

}  // namespace hone::tensorflow
