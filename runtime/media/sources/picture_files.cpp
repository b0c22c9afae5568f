#include "runtime/media/sources/picture_files.h"

#include "graph/base/fail.h"
#include "runtime/media/pictures/folders.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/media/sources/stills.h"

namespace ocellus::media {
namespace {

Frame frame_of_picture(const Tensor& picture) {
  return {.planes = {picture}, .memory = TensorAccess::owner(picture)};
}

/// Gives the rate.
AVRational tell_taps_of_pictures(Reading& reading) {
  const AVRational rate = reading.rate_or(kUsualRate);
  reading.tell_taps({.rate = rate, .time_base = av_inv_q(rate)});
  reading.end = {reading.frame_count, seconds_of(reading.frame_count, rate)};
  return rate;
}

Frame read_from_folder(const std::string& file, int64_t number, AVRational rate) {
  Frame frame;
  try {
    frame = read_picture(file);
  } catch (const Error& error) {
    frame.error = error.what();
  }
  frame.number = number;
  frame.time = seconds_of(number, rate);
  frame.file = file;
  return frame;
}

}  // namespace

Frame read_picture(const std::filesystem::path& path) {
  return in_source(path.string(),
                   [&] { return frame_of_picture(decode_still(map_file(path), path)); });
}

Reader open_picture(Reading& reading, const std::filesystem::path& path) {
  reading.frame_count = 1;
  return [&reading, path, file = map_file(path)] {
    tell_taps_of_pictures(reading);
    reading.feed.put(frame_of_picture(decode_still(file, path)));
  };
}

Reader open_folder(Reading& reading, const std::filesystem::path& folder) {
  const auto is_picture = [](const std::filesystem::path& file) {
    return is_picture_file(file) || starts_as_picture(file);
  };
  std::vector<std::string> files = list_folder(folder, is_picture, "a picture's");
  if (files.empty()) fail(ErrorCode::Io, "the folder has no pictures, such as .png or .jpg files");
  reading.frame_count = std::ssize(files);
  return [&reading, files = std::move(files)] {
    const AVRational rate = tell_taps_of_pictures(reading);
    const int64_t step = std::min<int64_t>(reading.options.every, std::ssize(files));
    int64_t next = 0;
    reading.put_in_order(reading.threads, [&]() -> std::future<Frame> {
      const int64_t number = std::exchange(next, next + step);
      if (number >= std::ssize(files)) return {};
      return std::async(std::launch::async, read_from_folder, files[number], number, rate);
    });
  };
}

}  // namespace ocellus::media
