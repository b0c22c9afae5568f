#include "runtime/media/coco/run_lengths.h"

#include <cstring>

namespace ocellus::media {
namespace {

/// Down each column in turn, starting with a run of 0.
std::vector<std::int64_t> runs_of_mask(const Tensor& mask, FrameSize size) {
  const std::int64_t height = mask.shape().at(0), width = mask.shape().at(1);
  const std::uint8_t* values = mask.values<std::uint8_t>().data();
  if (height == 0 || width == 0) return {size.width * size.height};
  // Most of a mask is empty, and a column is slow to read.
  std::vector<std::uint8_t> is_marked(width);
  for (const std::uint8_t* row = values; row < values + height * width; row += width) {
    if (!std::memchr(row, 255, width)) continue;
    for (std::int64_t x = 0; x < width; ++x) is_marked[x] |= row[x];
  }
  const auto nearest = [](std::int64_t at, std::int64_t from, std::int64_t to) {
    return (2 * at + 1) * to / (2 * from);
  };
  std::vector<std::int64_t> rows;
  for (std::int64_t y = 0; y < size.height; ++y)
    rows.push_back(nearest(y, size.height, height) * width);

  std::vector<std::int64_t> runs{0};
  const auto extend = [&](bool is_set, std::int64_t length) {
    if (is_set != (runs.size() % 2 == 0)) runs.push_back(0);
    runs.back() += length;
  };
  for (std::int64_t x = 0; x < size.width; ++x) {
    const std::int64_t column = nearest(x, size.width, width);
    if (is_marked[column] == 0)
      extend(false, size.height);
    else
      for (const std::int64_t row : rows) extend(values[row + column] != 0, 1);
  }
  return runs;
}

}  // namespace

std::string coco_run_lengths(const Tensor& mask, FrameSize size) {
  const std::vector<std::int64_t> runs = runs_of_mask(mask, size);
  std::string text;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    // From the fourth on, a run is given by how it differs from the last of its kind. That is a
    // signed number in digits of 5 bits, the lowest first; a sixth bit says that another follows.
    std::int64_t rest = i > 2 ? runs[i] - runs[i - 2] : runs[i];
    for (bool goes_on = true; goes_on;) {
      const std::int64_t digit = rest & 31;
      rest >>= 5;
      goes_on = rest != (digit < 16 ? 0 : -1);
      text += static_cast<char>('0' + digit + (goes_on ? 32 : 0));
    }
  }
  return text;
}

}  // namespace ocellus::media
