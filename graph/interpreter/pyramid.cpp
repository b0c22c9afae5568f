#include <algorithm>
#include <array>
#include <cstring>

#include "graph/interpreter/interpreter.h"

namespace ocellus {
namespace {

constexpr int64_t kBlurRadius = 2;

/// The source position under the middle tap of output `position`.
int64_t centre_of(const PyramidLevel& level, int64_t position, int64_t from, int64_t to) {
  return level.opencv ? 2 * position : (2 * position + 1) * from / (2 * to);
}

/// The position that stands in for `at`, or -1 for the constant border.
int64_t within_border(const PyramidLevel& level, int64_t at, int64_t from) {
  if (at >= 0 && at < from) return at;
  if (level.border == Border::Constant) return -1;
  if (level.border == Border::Replicate || from == 1) return std::clamp<int64_t>(at, 0, from - 1);
  while (at < 0 || at >= from) at = at < 0 ? -at : 2 * (from - 1) - at;
  return at;
}

template <class Sum>
Sum binomial_sum(Sum start, Sum a, Sum b, Sum c, Sum d, Sum e) {
  return static_cast<Sum>(start + a + 4 * b + 6 * c + 4 * d + e);
}

/// Makes rows of one level. It blurs down the columns, then along the whole row, and samples last,
/// so that both blurs are plain loops over neighbours, which the compiler vectorises.
template <class T>
class PyramidRows {
 public:
  PyramidRows(const PyramidLevel& level, const Shape& from, const Shape& to)
      : level_(level), from_(from), to_(to), length_(from[2] * from[3]) {
    for (int64_t column = 0; column < to[2]; ++column)
      centres_.push_back(centre_of(level, column, from[2], to[2]) * from[3]);
  }

  void make(int64_t row, const T* source, T* output) {
    blur_columns(source + row / to_[1] * from_[1] * length_,
                 centre_of(level_, row % to_[1], from_[1], to_[1]));
    blur_row();
    output += row * to_[2] * to_[3];
    if (to_[3] == 1) return sample(output, std::integral_constant<int64_t, 1>());
    if (to_[3] == 3) return sample(output, std::integral_constant<int64_t, 3>());
    sample(output, to_[3]);
  }

 private:
  /// 16 bits hold 256 times a byte, and the rounding.
  using Sum = std::conditional_t<std::is_integral_v<T>, std::uint16_t, double>;

  void blur_columns(const T* picture, int64_t centre) {
    std::array<const T*, 2 * kBlurRadius + 1> rows{};
    for (int64_t tap = 0; tap < std::ssize(rows); ++tap) {
      const int64_t y = within_border(level_, centre + tap - kBlurRadius, from_[1]);
      rows[tap] = y < 0 ? outside_.data() : picture + y * length_;
    }
    const auto [a, b, c, d, e] = rows;
    const int64_t channels = from_[3];
    Sum* __restrict sums = padded_.data() + kBlurRadius * channels;
    for (int64_t i = 0, end = length_; i < end; ++i)
      sums[i] = binomial_sum<Sum>(0, a[i], b[i], c[i], d[i], e[i]);
    for (const int64_t x : {int64_t{-2}, int64_t{-1}, from_[2], from_[2] + 1}) {
      const int64_t inner = within_border(level_, x, from_[2]);
      for (int64_t i = 0; i < channels; ++i) {
        sums[x * channels + i] =
            inner < 0 ? 16 * static_cast<Sum>(level_.border_value) : sums[inner * channels + i];
      }
    }
  }

  void blur_row() {
    const Sum rounding = std::is_integral_v<T> && level_.opencv ? 128 : 0;
    const int64_t step = from_[3];
    const Sum* sums = padded_.data();
    T* __restrict blurred = blurred_.data();
    for (int64_t i = 0, end = length_; i < end; ++i) {
      blurred[i] =
          static_cast<T>(binomial_sum(rounding, sums[i], sums[i + step], sums[i + 2 * step],
                                      sums[i + 3 * step], sums[i + 4 * step]) /
                         256);
    }
  }

  template <class Count>
  void sample(T* __restrict output, Count channels) const {
    const T* blurred = blurred_.data();
    for (const int64_t centre : centres_) {
      std::memcpy(output, blurred + centre, channels * sizeof(T));
      output += channels;
    }
  }

  const PyramidLevel& level_;
  const Shape& from_;
  const Shape& to_;
  int64_t length_;
  std::vector<int64_t> centres_;
  std::vector<T> outside_ = std::vector<T>(length_, static_cast<T>(level_.border_value));
  std::vector<Sum> padded_ = std::vector<Sum>(length_ + 2 * kBlurRadius * from_[3]);
  std::vector<T> blurred_ = std::vector<T>(length_);
};

}  // namespace

Step prepare_pyramid_level(Interpreter& interpreter, const PyramidLevel& level, TensorId output) {
  std::vector<RunExtent> extents;
  for (const TensorId id : {level.source, output}) {
    for (const Extent& extent : interpreter.shape_of(id))
      extents.push_back(interpreter.extent(extent));
  }
  return [=, &interpreter, has_bytes = interpreter.type_of(output) == DataType::U8] {
    constexpr double kNanosecondsForElement = 1;
    Shape from;
    Shape to;
    for (const RunExtent extent : extents) (from.size() < 4 ? from : to).push_back(*extent);
    const auto run = [&]<class T>(T) {
      Team& team = interpreter.team();
      std::vector<std::optional<PyramidRows<T>>> makers(team.capacity());
      team.run_each(to[0] * to[1], kNanosecondsForElement * static_cast<double>(to[2] * to[3]),
                    [&](int64_t row, int member) {
                      std::optional<PyramidRows<T>>& own = makers[member];
                      (own ? *own : own.emplace(level, from, to))
                          .make(row, reinterpret_cast<const T*>(interpreter.elements(level.source)),
                                reinterpret_cast<T*>(interpreter.output(output)));
                    });
    };
    has_bytes ? run(std::uint8_t{}) : run(float{});
  };
}

}  // namespace ocellus
