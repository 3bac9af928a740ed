#include "formats/samples/wav.h"

#include <sndfile.h>

#include <memory>
#include <numeric>

#include "base/check.h"
#include "base/platform/shared_library.h"
#include "base/text.h"

namespace hone {
namespace {

/// The library brings a dozen others, so only the commands that need it load it.
template <class Function>
Function* sndfile_function(const char* name) {
  static const SharedLibrary library("libsndfile.so.1");
  auto* found = library.function<Function>(name);
  require(found != nullptr, "reading a recording needs libsndfile; install libsndfile1, or give a .npy file");
  return found;
}

using SoundFile = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

SoundFile open_sound(const std::filesystem::path& path, SF_INFO& info) {
  SoundFile file(sndfile_function<decltype(sf_open)>("sf_open")(path.c_str(), SFM_READ, &info),
                 sndfile_function<decltype(sf_close)>("sf_close"));
  if (!file) fail("cannot decode the recording: {}", sndfile_function<decltype(sf_strerror)>("sf_strerror")(nullptr));
  return file;
}

}  // namespace

bool is_recording_name(const std::filesystem::path& path) { return to_lower(path.extension().string()) == ".wav"; }

int sample_rate_of(const std::filesystem::path& path) {
  SF_INFO info{};
  open_sound(path, info);
  return info.samplerate;
}

std::vector<double> read_recording(const std::filesystem::path& path) {
  // By pieces, since a damaged header may state any length.
  constexpr sf_count_t kPieceFrames = 1024;
  SF_INFO info{};
  const SoundFile file = open_sound(path, info);
  const auto read = sndfile_function<decltype(sf_readf_double)>("sf_readf_double");
  std::vector<double> piece(kPieceFrames * info.channels);
  std::vector<double> mono;
  while (const sf_count_t frames = read(file.get(), piece.data(), kPieceFrames)) {
    for (auto frame = piece.begin(); frame < piece.begin() + frames * info.channels; frame += info.channels)
      mono.push_back(std::accumulate(frame, frame + info.channels, 0.0) / info.channels);
  }
  require(!mono.empty(), "the recording is empty");
  return mono;
}

}  // namespace hone
