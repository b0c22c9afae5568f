#include "runtime/media/class_maps/cells.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/base/fail.h"
#include "graph/base/system/pages.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus::media {
namespace {

/// Calls `action` with the cells.
template <class Action>
void with_cells(const ClassMap& map, const Action& action) {
  const Tensor& cells = map.cells;
  if (cells.shape().size() != 2 ||
      (cells.type() != DataType::U8 && cells.type() != DataType::U16)) {
    fail(ErrorCode::InvalidInput, "a class map's cells must be u8 or u16 [h, w], not {} {}",
         name_of(cells.type()), to_string(cells.shape()));
  }
  check_picture_size(map.frame.height, map.frame.width);
  cells.type() == DataType::U8 ? action(cells.values<std::uint8_t>())
                               : action(cells.values<std::uint16_t>());
}

/// For each cell along an axis, the first pixel whose centre lies in it or past it; and the end.
std::vector<int> first_pixels(double low, double high, int64_t cells, int64_t pixels) {
  // The box was computed in f32, which must not decide where a centre on a cell's edge belongs.
  constexpr double kRounding = 1e-4;
  std::vector<int> firsts;
  for (int64_t i = 0; i <= cells; ++i) {
    const double edge = low + (high - low) * static_cast<double>(i) / static_cast<double>(cells);
    const double first = std::ceil(edge - 0.5 - kRounding);
    const int earlier = firsts.empty() ? 0 : firsts.back();
    firsts.push_back(first > earlier ? static_cast<int>(std::min(first, 1.0 * pixels)) : earlier);
  }
  return firsts;
}

/// Negative where there is none.
template <class T>
int64_t class_of(T value) {
  if constexpr (std::is_same_v<T, Half>) {
    return class_of(to_float(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return value >= 0 ? std::llrint(std::min<T>(value, kNoWideClass)) : -1;
  } else {
    return static_cast<int64_t>(value);
  }
}

template <class Cell, class T>
Tensor converted_cells(std::span<const T> values, const Shape& shape) {
  const NewTensor cells = allocate(data_type_of<Cell>(), shape);
  std::ranges::transform(values, cells.as<Cell>(), [](T value) {
    return static_cast<Cell>(std::max<int64_t>(class_of(value), -1));
  });
  return cells.tensor;
}

Tensor cells_of(const Tensor& classes, const Shape& shape, int64_t labels) {
  const bool has_many = labels > kNoNarrowClass;
  if (classes.type() == DataType::U16 || (classes.type() == DataType::U8 && !has_many))
    return {classes.type(), {TensorAccess::owner(classes), classes.data()}, shape};
  return visit_type(classes.type(), [&]<class T>(T) {
    const std::span<const T> values = classes.values<T>();
    int64_t highest = 0;
    for (const T value : values) highest = std::max(highest, class_of(value));
    if (highest >= kNoWideClass) {
      fail(ErrorCode::InvalidInput, "the class map has class {}, past the limit of {}", highest,
           kNoWideClass - 1);
    }
    // Beside fewer labels, 255 is the usual mark of no class.
    const bool is_wide = has_many || highest >= kNoNarrowClass + (labels > 0 ? 1 : 0);
    return is_wide ? converted_cells<std::uint16_t>(values, shape)
                   : converted_cells<std::uint8_t>(values, shape);
  });
}

std::vector<ClassArea> measure_areas(const ClassMap& map, const std::vector<std::string>& labels) {
  std::vector<int64_t> pixels(map.no_class());
  for_each_band(map, [&](int top, int bottom, std::span<const ClassRun> runs) {
    for (const ClassRun& run : runs)
      pixels[run.index] += int64_t{run.right - run.left} * (bottom - top);
  });
  const auto all = static_cast<double>(map.frame.width * map.frame.height);
  std::vector<ClassArea> areas;
  for (int64_t i = 0; i < std::ssize(pixels); ++i) {
    if (pixels[i] == 0) continue;
    areas.push_back({i, i < std::ssize(labels) ? labels[i] : "", pixels[i],
                     static_cast<double>(pixels[i]) / all});
  }
  std::ranges::stable_sort(areas, std::greater(), &ClassArea::pixels);
  return areas;
}

}  // namespace

ClassMap make_class_map(const Tensor& classes, FrameSize sides, const std::array<double, 4>& box,
                        FrameSize frame, const std::vector<std::string>& labels) {
  ClassMap map{cells_of(classes, {sides.height, sides.width}, std::ssize(labels)), box, frame};
  map.areas = measure_areas(map, labels);
  return map;
}

void for_each_band(const ClassMap& map,
                   const std::function<void(int, int, std::span<const ClassRun>)>& visit) {
  with_cells(map, [&](auto cells) {
    const int64_t height = map.cells.shape()[0];
    const int64_t width = map.cells.shape()[1];
    const std::vector<int> lefts = first_pixels(map.box[0], map.box[2], width, map.frame.width);
    const std::vector<int> tops = first_pixels(map.box[1], map.box[3], height, map.frame.height);
    const int64_t none = map.no_class();
    std::vector<ClassRun> runs;
    for (int64_t y = 0; y < height; ++y) {
      if (tops[y] == tops[y + 1]) continue;
      const auto* row = cells.data() + y * width;
      runs.clear();
      for (int64_t first = 0, end = 0; first < width; first = end) {
        while (end < width && row[end] == row[first]) ++end;
        if (lefts[first] < lefts[end] && row[first] != none)
          runs.push_back({lefts[first], lefts[end], row[first]});
      }
      visit(tops[y], tops[y + 1], runs);
    }
  });
}

Tensor to_frame_size(const ClassMap& map) {
  std::optional<Tensor> result;
  with_cells(map, [&]<class Cell>(std::span<const Cell>) {
    const int64_t width = map.frame.width;
    const NewTensor whole = allocate(map.cells.type(), {map.frame.height, width});
    prefer_large_pages(whole.data, whole.tensor.bytes().size());
    Cell* const pixels = whole.as<Cell>();
    Cell* done = pixels;
    const auto leave_out = [&](Cell* end) {
      std::fill(done, end, std::numeric_limits<Cell>::max());
    };
    for_each_band(map, [&](int top, int bottom, std::span<const ClassRun> runs) {
      Cell* const row = pixels + top * width;
      leave_out(row + width);
      for (const ClassRun& run : runs)
        std::fill(row + run.left, row + run.right, static_cast<Cell>(run.index));
      for (done = row + width; done < pixels + bottom * width;)
        done = std::copy_n(row, width, done);
    });
    leave_out(pixels + whole.tensor.size());
    result = whole.tensor;
  });
  return result.value();
}

}  // namespace ocellus::media
