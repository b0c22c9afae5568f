#include <algorithm>
#include <array>

#include "graph/interpreter/evaluate.h"

namespace ocellus {
namespace {

constexpr std::array<int, 5> kBinomial = {1, 4, 6, 4, 1};

/// The source position of tap `tap` of output `position`, or -1 for the constant border.
int64_t source_of(const PyramidLevel& level, int64_t position, int tap, int64_t from, int64_t to) {
  int64_t at = (level.opencv ? 2 * position : (2 * position + 1) * from / (2 * to)) + tap - 2;
  if (at >= 0 && at < from) return at;
  if (level.border == Border::Constant) return -1;
  if (level.border == Border::Replicate || from == 1) return std::clamp<int64_t>(at, 0, from - 1);
  while (at < 0 || at >= from) at = at < 0 ? -at : 2 * (from - 1) - at;
  return at;
}

template <class T>
void blur_and_sample(const PyramidLevel& level, const Tensor& source, const NewTensor& output) {
  const Shape& from = source.shape();
  const Shape& to = output.tensor.shape();
  const int64_t channels = to[3];
  const std::span<const T> pixels = source.values<T>();
  for (int64_t element = 0; element < element_count(to); ++element) {
    const int64_t pixel = element / channels;
    const int64_t image = pixel / to[2] / to[1];
    double sum = 0;
    for (int row = 0; row < 5; ++row) {
      const int64_t y = source_of(level, pixel / to[2] % to[1], row, from[1], to[1]);
      for (int column = 0; column < 5; ++column) {
        const int64_t x = source_of(level, pixel % to[2], column, from[2], to[2]);
        const int64_t at = ((image * from[1] + y) * from[2] + x) * channels + element % channels;
        const double value = y < 0 || x < 0 ? level.border_value : pixels[at];
        sum += kBinomial[row] * kBinomial[column] * value;
      }
    }
    if (std::is_integral_v<T> && level.opencv) sum += 128;
    output.as<T>()[element] = static_cast<T>(sum / 256);
  }
}

}  // namespace

void evaluate_pyramid_level(const PyramidLevel& level, const Tensor& source,
                            const NewTensor& output) {
  if (source.type() == DataType::U8) {
    blur_and_sample<std::uint8_t>(level, source, output);
  } else {
    blur_and_sample<float>(level, source, output);
  }
}

}  // namespace ocellus
