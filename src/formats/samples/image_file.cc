#include "formats/samples/image_file.h"

#include <magick/api.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <mutex>

#include "base/check.h"
#include "base/parse_number.h"
#include "base/platform/shared_library.h"
#include "base/text.h"

namespace hone {
namespace {

using namespace std::string_view_literals;

/// The library brings dozens of others, so only the commands that need it load it.
template <class Function>
Function* magick_function(const char* name) {
  static const SharedLibrary library("libGraphicsMagick-Q16.so.3");
  auto* found = library.function<Function>(name);
  require(found != nullptr,
          "reading a picture needs GraphicsMagick; install libgraphicsmagick-q16-3, or give a .npy file");
  return found;
}
#define HONE_MAGICK(name) magick_function<decltype(::name)>(#name)

/// Only these reach the library, whose other formats include scripts. A '?' stands for any byte.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kSignatures = {{
    {"\x89PNG\r\n", "PNG"},
    {"\xFF\xD8\xFF", "JPEG"},
    {"GIF87a", "GIF"},
    {"GIF89a", "GIF"},
    {"BM?????????????\0\0\0"sv, "BMP"},
    {"RIFF????WEBP", "WEBP"},
    {"II*\0"sv, "TIFF"},
    {"MM\0*"sv, "TIFF"},
    {"II+\0\x08\0"sv, "TIFF"},
    {"MM\0+\0\x08"sv, "TIFF"},
    {"????ftypheic", "HEIC"},
    {"????ftypavif", "AVIF"},
}};

/// The library would run on OpenMP's threads, for which the child of a fork then waits for ever. Their number is also
/// the application's.
class WithoutThreads {
 public:
  WithoutThreads() { set_(1); }
  WithoutThreads(const WithoutThreads&) = delete;
  WithoutThreads& operator=(const WithoutThreads&) = delete;
  ~WithoutThreads() { set_(before_); }

 private:
  void (*set_)(int) = magick_function<void(int)>("omp_set_num_threads");
  int before_ = magick_function<int()>("omp_get_max_threads")();
};

/// GraphicsMagick and ImageMagick both misread some largest values of a PGM or PPM file, so they are told of a full
/// one.
struct FullDepth {
  explicit FullDepth(const Bytes& netpbm) : file(netpbm) {
    std::string_view rest = netpbm.text().substr(2);
    if (netpbm.text()[1] == '1' || netpbm.text()[1] == '4') return;
    // The width, the height, and then that value.
    int number = 0;
    for (int field = 0; field < 3; ++field) {
      while (!(rest = rest.substr(std::min(rest.find_first_not_of(" \t\r\n"), rest.size()))).empty() && rest[0] == '#')
        rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
      if (field == 2) file = Bytes::copy_of(netpbm.view().first(rest.data() - netpbm.text().data()));
      number = take_number<int>(rest).value_or(0);
      require(number > 0, "cannot decode the image: its header is damaged");
    }
    require(number <= 65535, "cannot decode the image: its largest value is {}, and the limit is 65535", number);
    const int full = number < 256 ? 255 : 65535;
    const std::string text = fmt::format("{}{}{}", file.text(), full, rest);
    file = Bytes::copy_of(std::as_bytes(std::span(text)));
    white = 65535 / full * number;
  }

  Bytes file;
  /// In the library's 16 bits.
  int white = 65535;
};

class Decoder {
 public:
  Decoder() {
    HONE_MAGICK(GetExceptionInfo)(&fault_);
    static std::once_flag once;
    std::call_once(once, [&] {
      const WithoutThreads since_it_sets_their_number;
      HONE_MAGICK(InitializeMagickEx)(nullptr, MAGICK_OPT_NO_SIGNAL_HANDER, &fault_);
    });
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { destroy_fault_(&fault_); }

  Image decode(const Bytes& file, std::string_view format, int channels, int white = 65535) {
    const WithoutThreads alone;
    const std::unique_ptr<ImageInfo, decltype(&DestroyImageInfo)> request(HONE_MAGICK(CloneImageInfo)(nullptr),
                                                                          HONE_MAGICK(DestroyImageInfo));
    format.copy(request->magick, format.size());
    request->subrange = 1;
    // Twice what a PNG of one colour holds. Other formats pack such a picture tighter, but a small one does no harm.
    constexpr double kMostPixelsPerByte = 1 << 14;
    constexpr double kHarmlessPixels = 1 << 24;
    const Picture stated = checked(HONE_MAGICK(PingBlob)(request.get(), file.data(), file.size(), &fault_));
    require(static_cast<double>(stated->columns) * static_cast<double>(stated->rows) <=
                std::clamp(kMostPixelsPerByte * static_cast<double>(file.size()), kHarmlessPixels, kMostImagePixels),
            "cannot decode the image: {}x{} pixels are past the limit for {} bytes", stated->columns, stated->rows,
            file.size());

    Picture picture = checked(HONE_MAGICK(BlobToImage)(request.get(), file.data(), file.size(), &fault_));
    if (const OrientationType turn = orientation_of(*picture, file, format); turn > TopLeftOrientation)
      picture = checked(HONE_MAGICK(AutoOrientImage)(picture.get(), turn, &fault_));
    require(HONE_MAGICK(TransformColorspace)(picture.get(), RGBColorspace) != 0, "cannot convert the image to RGB");
    Image image{{static_cast<int>(picture->rows), static_cast<int>(picture->columns), channels}};
    std::vector<std::uint16_t> row(picture->columns * channels);
    image.pixels.reserve(row.size() * picture->rows);
    std::vector<std::uint8_t> bytes(1 << 16, 255);
    for (int sample = 0; sample < white; ++sample)
      bytes[sample] = static_cast<std::uint8_t>((sample * 255 + white / 2) / white);
    const char* order = std::array{"I", "IA", "RGB", "RGBA"}.at(channels - 1);
    const auto fetch = HONE_MAGICK(DispatchImage);
    for (int y = 0; y < image.size.height; ++y) {
      if (fetch(picture.get(), 0, y, picture->columns, 1, order, ShortPixel, row.data(), &fault_) == 0) refuse();
      for (const std::uint16_t sample : row) image.pixels.push_back(bytes[sample]);
    }
    return image;
  }

 private:
  using Picture = std::unique_ptr<::Image, decltype(&DestroyImageList)>;

  /// The library looks at the EXIF only of a JPEG or TIFF by itself.
  static OrientationType orientation_of(::Image& picture, const Bytes& file, std::string_view format) {
    if (format != "PNG" && format != "WEBP") return picture.orientation;
    constexpr std::string_view kHeading = "Exif\0\0"sv;
    constexpr std::size_t kMostBytes = 1 << 16;
    std::size_t size = 0;
    const auto* profile = reinterpret_cast<const char*>(HONE_MAGICK(GetImageProfile)(&picture, "EXIF", &size));
    const std::size_t chunk = format == "PNG" ? file.text().find("eXIf") : std::string_view::npos;
    if (profile == nullptr && chunk == std::string_view::npos) return UndefinedOrientation;
    std::string exif(profile != nullptr ? std::string_view(profile, size) : file.text().substr(chunk + 4, kMostBytes));
    if (!exif.starts_with(kHeading)) exif.insert(0, kHeading);
    HONE_MAGICK(SetImageProfile)(&picture, "EXIF", reinterpret_cast<const unsigned char*>(exif.data()), exif.size());
    const ImageAttribute* found = HONE_MAGICK(GetImageAttribute)(&picture, "EXIF:Orientation");
    const int number = found != nullptr && found->value != nullptr ? parse_number<int>(found->value).value_or(0) : 0;
    return static_cast<OrientationType>(number <= LeftBottomOrientation ? std::max(number, 0) : 0);
  }

  Picture checked(::Image* result) {
    Picture picture(result, HONE_MAGICK(DestroyImageList));
    if (!picture || fault_.severity >= ErrorException) refuse();
    // For the pixels that a JPEG lacks, libjpeg makes up grey ones and warns.
    for (const ExceptionInfo* fault : {&fault_, &picture->exception}) {
      require(fault->reason == nullptr || to_lower(fault->reason).find("premature end") == std::string::npos,
              "cannot decode the image: the file is cut short");
    }
    require(picture->columns > 0 && picture->rows > 0, "the image has no pixels");
    return picture;
  }

  [[noreturn]] void refuse() const {
    fail("cannot decode the image: {}", printable(fault_.reason != nullptr ? fault_.reason : "it is damaged"));
  }

  decltype(&DestroyExceptionInfo) destroy_fault_ = HONE_MAGICK(DestroyExceptionInfo);
  ExceptionInfo fault_{};
};

}  // namespace

std::string_view image_format(std::string_view head) {
  const auto fits = [](char wanted, char byte) { return wanted == '?' || wanted == byte; };
  for (const auto& [signature, format] : kSignatures) {
    if (std::ranges::equal(signature, head.substr(0, signature.size()), fits)) return format;
  }
  const auto has_at = [&](std::size_t at, std::string_view choices) {
    return at < head.size() && choices.find(head[at]) != std::string_view::npos;
  };
  const bool is_netpbm =
      has_at(0, "P") && has_at(1, "123456") && has_at(2, " \t\r\n#") && has_at(3, "0123456789# \t\r\n");
  return is_netpbm ? "PNM" : "";
}

bool is_image_name(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 14> kExtensions = {".avif", ".bmp", ".gif",  ".heic", ".jfif",
                                                            ".jpeg", ".jpg", ".pgm",  ".png",  ".pnm",
                                                            ".ppm",  ".tif", ".tiff", ".webp"};
  return std::ranges::count(kExtensions, to_lower(path.extension().string())) > 0;
}

bool is_image_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (is_image_name(path)) return true;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::array<char, 32> head{};
  const std::streamsize count = std::ifstream(path, std::ios::binary).read(head.data(), head.size()).gcount();
  return !image_format({head.data(), static_cast<std::size_t>(count)}).empty();
}

Image read_image(const Bytes& file, int channels) {
  const std::string_view format = image_format(file.text());
  require(!format.empty(), "cannot decode the image: it is no PNG, JPEG, WebP, TIFF, HEIC, BMP, GIF, PGM or PPM file");
  if (format != "PNM") return Decoder().decode(file, format, channels);
  const FullDepth full(file);
  return Decoder().decode(full.file, format, channels, full.white);
}

}  // namespace hone
