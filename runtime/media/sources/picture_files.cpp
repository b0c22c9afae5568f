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

void tell_taps_of_pictures(Reading& reading) {
  const AVRational rate = reading.rate_or(kUsualRate);
  reading.tell_taps({.rate = rate, .time_base = av_inv_q(rate)});
  reading.end = {reading.frame_count, seconds_of(reading.frame_count, rate)};
}

Frame read_from_folder(Frame frame) {
  try {
    const Frame picture = read_picture(frame.file);
    frame.planes = picture.planes;
    frame.memory = picture.memory;
  } catch (const Error& error) {
    frame.error = error.what();
  }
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
  const std::vector<std::string> files =
      list_folder(folder, is_picture, "a picture's", reading.options.subfolders,
                  reading.options.excluded_folders);
  if (files.empty()) fail(ErrorCode::Io, "the folder has no pictures, such as .png or .jpg files");
  return open_photos(reading, files);
}

Reader open_photos(Reading& reading, const std::vector<std::string>& files) {
  reading.frame_count = std::ssize(files);
  const int64_t step = std::min<int64_t>(reading.options.every, std::ssize(files));
  for (int64_t number = 0; number < std::ssize(files); number += step) {
    reading.photos.push_back({.number = number,
                              .time = seconds_of(number, reading.rate_or(kUsualRate)),
                              .file = files[number]});
  }
  return [&reading] {
    tell_taps_of_pictures(reading);
    size_t next = 0;
    reading.put_in_order(reading.threads, [&]() -> std::future<Frame> {
      if (next == reading.photos.size()) return {};
      return std::async(std::launch::async, read_from_folder, reading.photos[next++]);
    });
  };
}

}  // namespace ocellus::media
