#include "formats/samples/hdf5.h"

#include <hdf5.h>

#include <array>
#include <string>

#include "base/check.h"
#include "formats/samples/isolated_table.h"
#include "graph/shape.h"

namespace hone {
namespace {

/// Fails with the innermost of the library's reasons.
void check(std::int64_t result, std::string_view object) {
  if (result >= 0) return;
  std::string cause;
  const auto take_first = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return herr_t{0};
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_first, &cause);
  fail("cannot read {}: {}", object, cause);
}

class Handle {
 public:
  Handle(hid_t id, std::string_view object) : id_(id) { check(id, object); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }
  hid_t get() const { return id_; }

 private:
  hid_t id_;
};

hid_t open_file(const std::filesystem::path& path) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5PLset_loading_state(0);
  // Left to itself, the cache grows with every sample that is read.
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), "it");
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  H5Pget_mdc_config(access.get(), &cache);
  cache.initial_size = cache.min_size = cache.max_size = 512 << 10;
  H5Pset_mdc_config(access.get(), &cache);
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.get());
  check(file, "it as HDF5");
  return file;
}

std::size_t count_members(const Handle& group, std::string_view name) {
  H5G_info_t info;
  check(H5Gget_info(group.get(), &info), name);
  return info.nlinks;
}

class Hdf5Table : public SampleTable {
 public:
  explicit Hdf5Table(const std::filesystem::path& path)
      : file_(open_file(path), "it"),
        root_(H5Gopen2(file_.get(), "value", H5P_DEFAULT), "the group /value"),
        is_raw_(H5Aexists(root_.get(), "rawData") > 0) {}

  std::int64_t count() const override { return static_cast<std::int64_t>(count_members(root_, "/value")); }

  std::size_t input_count(std::int64_t sample) const override {
    const std::string name = fmt::format("/value/{}", sample);
    return count_members(Handle(H5Gopen2(file_.get(), name.c_str(), H5P_DEFAULT), name), name);
  }

  Cell read(std::int64_t sample, std::size_t input, std::size_t most_elements) const override {
    const std::string name = fmt::format("/value/{}/{}", sample, input);
    const Handle dataset(H5Dopen2(file_.get(), name.c_str(), H5P_DEFAULT), name);
    const Handle space(H5Dget_space(dataset.get()), name);
    const Handle type(H5Dget_type(dataset.get()), name);
    std::array<hsize_t, H5S_MAX_RANK> sizes{};
    const int rank = H5Sget_simple_extent_dims(space.get(), sizes.data(), nullptr);
    check(rank, name);
    Shape shape;
    for (int axis = 0; axis < rank; ++axis) shape.push_back(to_size(static_cast<std::int64_t>(sizes[axis])));
    const auto elements = static_cast<std::size_t>(element_count(shape));
    require(elements <= most_elements, "{} has shape {}, which is more than the input takes", name, to_string(shape));

    const H5T_class_t kind = H5Tget_class(type.get());
    const std::size_t width = H5Tget_size(type.get());
    // h5py writes booleans as an enumeration.
    require((kind == H5T_FLOAT || kind == H5T_INTEGER || kind == H5T_ENUM) && width <= sizeof(double),
            "{} does not hold numbers", name);
    Cell cell;
    hid_t wanted = type.get();
    std::size_t wanted_width = width;
    if (!is_raw_) {
      cell.shape = shape;
      cell.type = kind == H5T_FLOAT ? DataType::kFloat32 : DataType::kInt64;
      wanted = kind == H5T_FLOAT ? H5T_NATIVE_FLOAT : H5T_NATIVE_INT64;
      wanted_width = kind == H5T_FLOAT ? sizeof(float) : sizeof(std::int64_t);
    }
    cell.data.resize(elements * wanted_width);
    if (elements > 0) check(H5Dread(dataset.get(), wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, cell.data.data()), name);
    return cell;
  }

 private:
  Handle file_;
  Handle root_;
  bool is_raw_;
};

}  // namespace

std::unique_ptr<SampleTable> open_hdf5(const std::filesystem::path& path) {
  return open_isolated([&] { return std::make_unique<Hdf5Table>(path); });
}

}  // namespace hone
