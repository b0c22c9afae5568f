#include "backends/opencl/kernels/map/map_schedule.h"

#include <algorithm>

#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// Less work than this is not worth handing to another core.
constexpr double kWorkInCpuItem = 40000;
constexpr int64_t kCpuItemsInUnit = 32;
constexpr int64_t kTransposedVectors = 2;

int64_t length_of(const Expr& reduction) { return typical(Extent(reduction.operand(1))); }

int64_t present_points(const LoopNest& nest, Variables axes) {
  int64_t count = 1;
  for (int axis = 0; axis < std::ssize(nest.extents); ++axis)
    count *= (axes & bit(axis)) != 0 ? nest.extents[axis].present() : 1;
  return count;
}

/// The longest reduction whose count is the same for each element, if there is one.
Expr longest_reduction(const Expr& value) {
  std::vector<Expr> reductions = find_all(value, Op::Reduce);
  std::erase_if(reductions, [](const Expr& node) { return node.operand(1)->varies; });
  if (reductions.empty()) return {};
  return std::ranges::max(reductions, {}, [](const Expr& node) { return length_of(node); });
}

bool runs_along_memory(const Expr& reduction) {
  return reduction && length_of(reduction) >= 8 &&
         has_contiguous_load(reduction.operand(0), reduction->id);
}

/// A search is a long sequence of gathers, which vectors only make slower to compile.
bool is_search(const Expr& value) { return find_all(value, Op::ToIndex).size() > 8; }

/// The axes that items can divide without repeating a reduction.
Variables parallel_axes(const LoopNest& nest) {
  return nest.value->bound != 0 ? reduction_axes(nest.value) : ~Variables{0};
}

/// Short axes along which a gather keeps its places, such as a resized picture's channels. One item
/// should take them whole, whatever the output's layout.
Variables axes_sharing_gathers(const LoopNest& nest) {
  Variables moving = 0;
  for (const Expr& node : find_all(nest.value, Op::ToIndex)) moving |= node->free;
  moving |= nest.is_needed->free;
  Variables shared = 0;
  for (int axis = 0; moving != nest.is_needed->free && axis < std::ssize(nest.extents); ++axis) {
    if (typical(nest.extents[axis]) < 4 && (moving & bit(axis)) == 0) shared |= bit(axis);
  }
  return shared & parallel_axes(nest);
}

void set_outer_axes(const LoopNest& nest, Variables outer, MapSchedule& schedule) {
  if (schedule.vector_axis >= 0) outer &= ~bit(static_cast<int>(schedule.vector_axis));
  schedule.outer_axes =
      static_cast<int64_t>(outer & (bit(static_cast<int>(nest.extents.size())) - 1));
}

void chunk_vector_axis(const LoopNest& nest, int64_t wanted_chunks, MapSchedule& schedule) {
  const int axis = static_cast<int>(schedule.vector_axis);
  const int64_t vectors = ceil_div(typical(nest.extents[axis]), schedule.vector_width);
  const bool is_parallel = (parallel_axes(nest) & bit(axis)) != 0;
  schedule.vectors_in_chunk = is_parallel ? ceil_div(vectors, wanted_chunks) : 0;
}

/// If the lanes of a load have a cache line each, as in a transpose: the outer axis that runs along
/// those lines.
std::optional<int> find_transposed_axis(const LoopNest& nest, const MapSchedule& schedule) {
  constexpr int64_t kLeastStride = 8;
  if (schedule.vector_width == 1 || nest.value->bound != 0) return std::nullopt;
  const int lanes = static_cast<int>(schedule.vector_axis);
  for (const Expr& node : find_all(nest.value, Op::Load)) {
    const auto across = split_stride(node.operand(0), lanes);
    if (!across || across->stride.present() < kLeastStride) continue;
    for (int axis = 0; axis < lanes; ++axis) {
      const auto along = split_stride(node.operand(0), axis);
      if (along && along->stride.is(1) && !nest.is_needed->depends_on(axis)) return axis;
    }
  }
  return std::nullopt;
}

MapSchedule for_cpu(const LoopNest& nest, double work, const Target& target) {
  MapSchedule schedule{.reduction_width = target.device.floats.vector_width};
  const Variables parallel = parallel_axes(nest);
  const bool reduces_along_memory = runs_along_memory(longest_reduction(nest.value));
  Variables outer = parallel;
  for (int axis = static_cast<int>(nest.extents.size()); axis-- > 0;) {
    if (typical(nest.extents[axis]) < 4) continue;
    const bool is_parallel = (parallel & bit(axis)) != 0;
    if (can_vectorise({nest.value}, axis) && !is_search(nest.value) &&
        !(reduces_along_memory && is_parallel)) {
      schedule.vector_axis = axis;
      schedule.vector_width =
          std::min(target.device.floats.vector_width, width_for(typical(nest.extents[axis])));
    } else if (is_parallel) {
      schedule.vector_axis = axis;  // Of single lanes: still a tight inner loop.
    }
    // Short axes further in, such as a picture's channels, share the vector's index arithmetic.
    if (is_parallel) outer &= bit(axis) - 1;
    break;
  }
  set_outer_axes(nest, outer & ~axes_sharing_gathers(nest), schedule);
  const auto items = static_cast<int64_t>(
      std::clamp(work / kWorkInCpuItem, 1.0,
                 static_cast<double>(kCpuItemsInUnit * target.device.compute_units)));
  if (schedule.vector_axis >= 0)
    chunk_vector_axis(nest, ceil_div(items, present_points(nest, schedule.outer_axes)), schedule);
  if (const auto axis = find_transposed_axis(nest, schedule)) {
    // A task uses up a few vectors' lines while the first cache holds them.
    schedule.outer_axes &= ~static_cast<int64_t>(bit(*axis));
    schedule.vectors_in_chunk = kTransposedVectors;
  }
  schedule.tasks_in_item = ceil_div(divide_into_tasks(nest, schedule).count.present(), items);
  // Items stay worth handing out when a later run is much larger.
  if (!is_fixed(nest.extents))
    schedule.tasks_in_item *=
        static_cast<int64_t>(std::max(kWorkInCpuItem / std::max(work, 1.0), 1.0));
  return schedule;
}

/// Whether every load along `axis` is one aligned vector of `width`, or a single element.
bool loads_whole_vectors(const Expr& value, const VectorAxis& axis) {
  return is_multiple(index(axis.extent), axis.width) && can_vectorise({value}, axis.variable) &&
         std::ranges::all_of(find_all(value, Op::Load), [&](const Expr& node) {
           return !node->depends_on(axis.variable) || vector_offset(node.operand(0), axis);
         });
}

bool has_contiguous_vectors(const Expr& value, const VectorAxis& axis) {
  return value->depends_on(axis.variable) && value->type == DataType::F32 &&
         loads_whole_vectors(value, axis);
}

/// The last axis, if items can take it in vectors of `width`.
std::optional<VectorAxis> last_axis_in_vectors(const LoopNest& nest, int64_t width) {
  const int last = static_cast<int>(nest.extents.size()) - 1;
  if (last < 0 || (parallel_axes(nest) & bit(last)) == 0) return std::nullopt;
  const VectorAxis axis{last, nest.extents[last], width};
  return loads_whole_vectors(nest.value, axis) ? std::optional(axis) : std::nullopt;
}

/// Neighbouring members read neighbouring elements of a row.
MapSchedule for_teams_along_rows(int64_t rows, int64_t length, int64_t width, int64_t limit,
                                 const Target& target) {
  const int64_t vectors = ceil_div(length, width);
  int64_t size = std::clamp<int64_t>(width_for(ceil_div(vectors, 4)),
                                     std::min<int64_t>(width_for(vectors), 8), kWarp);
  while (size < std::min(vectors, kWarp) && rows * size < target.items_to_fill() / 4) size *= 2;
  while (size * kMostTeamIterations < vectors && size < limit) size *= 2;
  return {.reduction_width = width, .team = {std::min(size, limit)}};
}

/// Whether several reductions run along the same long rows.
bool reads_rows_again(const LoopNest& nest) {
  constexpr int64_t kLongRow = 128;
  return std::ranges::count_if(find_all(nest.value, Op::Reduce), [](const Expr& node) {
           return !node.operand(1)->varies && length_of(node) >= kLongRow;
         }) > 1;
}

/// The same member of neighbouring teams reads neighbouring rows.
MapSchedule for_teams_across_rows(const LoopNest& nest, int64_t rows, int64_t length, int64_t limit,
                                  const Target& target) {
  MapSchedule schedule;
  if (const auto axis = last_axis_in_vectors(nest, 4)) {
    schedule.vector_axis = axis->variable;
    schedule.vector_width = axis->width;
    rows /= axis->width;
  }
  const int64_t teams = std::min({width_for(rows), 16 / schedule.vector_width, limit / 2});
  int64_t size = std::min(width_for(ceil_div(length, 4)), limit / teams);
  // A team that keeps its row in registers loads it once for all its reductions.
  const bool keeps_row = reads_rows_again(nest) && length <= size * kMostTeamIterations;
  const int64_t least = keeps_row ? width_for(ceil_div(length, kMostTeamIterations)) : 2;
  while (size > least && rows * size > 2 * target.items_to_fill()) size /= 2;
  schedule.team = {size, limit / size};
  return schedule;
}

/// Whether each load either steps along `axis` one element at a time, or stays where it is.
bool loads_runs(const Expr& value, int axis) {
  return value->bound == 0 && can_vectorise({value}, axis) &&
         std::ranges::all_of(find_all(value, Op::Load), [&](const Expr& node) {
           const auto strided = split_stride(node.operand(0), axis);
           return !node->depends_on(axis) || (strided && strided->stride.is(1));
         });
}

/// Whether all that it cannot load in vectors is read again at each pixel, as the statistics of a
/// group of channels are.
bool gathers_only_parameters(const LoopNest& nest, const VectorAxis& axis) {
  const int64_t points = present_points(nest, ~Variables{0});
  return nest.value->bound == 0 && can_vectorise({nest.value}, axis.variable) &&
         std::ranges::all_of(find_all(nest.value, Op::Load), [&](const Expr& node) {
           return loads_whole_vectors(node, axis) ||
                  present_points(nest, node->free) * kWarp <= points;
         });
}

/// Whether the last axis is a pixel's few channels, each of which comes from a plane.
bool interleaves_planes(const LoopNest& nest) {
  const int last = static_cast<int>(nest.extents.size()) - 1;
  if (last < 1 || !nest.extents[last].is_fixed() || nest.extents[last] > kMostInterleaved ||
      nest.is_needed->free != 0 || !nest.value->depends_on(last - 1))
    return false;
  const int64_t channels = nest.extents[last].fixed();
  const auto pixel = split_stride(nest.offset, last - 1);
  bool holds = pixel && pixel->stride.is(channels) && typical(nest.extents[last - 1]) >= kWarp;
  for (int64_t channel = 0; holds && channel < channels; ++channel)
    holds = loads_runs(substitute(nest.value, {{last, index(channel)}}), last - 1);
  return holds;
}

MapSchedule for_single_items(const LoopNest& nest, int64_t rows, const MapLoad& load,
                             const Target& target) {
  // A launch with fixed groups has few items, and each that takes a second turn waits for memory
  // once more.
  const int64_t least_items =
      load.bounds.fixes_group() ? target.items_to_fill() / 8 : target.items_to_fill() / 2;
  const int last = static_cast<int>(nest.extents.size()) - 1;
  for (int64_t width = load.widest_store; width >= 4; width /= 2) {
    if (rows < width * least_items || last < 0) continue;
    if (load.can_interleave && interleaves_planes(nest))
      return {
          .vector_axis = last - 1, .vector_width = width, .tests_alignment = 1, .interleaves = 1};
    const VectorAxis axis{last, nest.extents[last], width};
    // Lanes that are gathered still share their indices, and the store.
    const bool is_gathered = typical(axis.extent) <= 2 * width ||
                             (width == 4 && !find_all(nest.value, Op::ToIndex).empty());
    const bool pays = last_axis_in_vectors(nest, width) ||
                      (width == 4 && gathers_only_parameters(nest, axis)) ||
                      (is_gathered && (parallel_axes(nest) & bit(last)) != 0 &&
                       !is_search(nest.value) && can_vectorise({nest.value}, last));
    if (pays && vector_offset(nest.offset, axis))
      return {.vector_axis = last, .vector_width = width};
    // In a transpose, neighbouring items load neighbouring elements, and each stores a vector.
    MapSchedule transposing{.vector_axis = last, .vector_width = width};
    if (const auto along = find_transposed_axis(nest, transposing);
        along && typical(nest.extents[*along]) >= kWarp && vector_offset(nest.offset, axis) &&
        can_vectorise({nest.value}, last) && !is_search(nest.value) &&
        present_points(nest, nest.value->free) == rows) {
      transposing.fastest_axis = *along;
      return transposing;
    }
    // A frame's size is open, but it is nearly always a multiple of the widest vector.
    const auto step = split_stride(nest.offset, last);
    if (!axis.extent.is_fixed() && typical(axis.extent) >= kWarp * width && step &&
        step->stride.is(1) && loads_runs(nest.value, last))
      return {.vector_axis = last, .vector_width = width, .tests_alignment = 1};
  }
  return {};
}

MapSchedule for_gpu(const LoopNest& nest, const MapLoad& load, const Target& target) {
  const Variables parallel = parallel_axes(nest);
  const int64_t rows = present_points(nest, parallel);
  const int64_t wanted_items = target.items_to_fill();
  const Expr reduction = longest_reduction(nest.value);
  const int64_t length =
      std::max(reduction ? length_of(reduction) : 1, present_points(nest, ~parallel));
  const int64_t limit = std::min(target.device.groups.max_size, kFullGroupSize);
  const bool has_vectors_in_row =
      reduction && has_contiguous_vectors(reduction.operand(0),
                                          {reduction->id, Extent(reduction.operand(1)), 4});
  const bool along_memory = has_vectors_in_row || runs_along_memory(reduction);

  MapSchedule schedule;
  if (length < (has_vectors_in_row ? 12 : 32) || limit < 2 ||
      target.device.memory.local_bytes == 0 ||
      (!along_memory && !reads_rows_again(nest) && rows >= 4 * wanted_items)) {
    schedule = for_single_items(nest, rows, load, target);
  } else {
    schedule = along_memory
                   ? for_teams_along_rows(rows, length, has_vectors_in_row ? 4 : 1, limit, target)
                   : for_teams_across_rows(nest, rows, length, limit, target);
  }
  // A plain copy is bound by how fast the device starts work-groups, unless they are large.
  const bool has_teams = schedule.team.size > 1;
  schedule.group_size =
      has_teams || rows >= 16 * wanted_items ? limit : std::min<int64_t>(limit, 128);
  const bool shares_gathers = !has_teams && rows >= wanted_items;
  Variables inner = shares_gathers ? axes_sharing_gathers(nest) : 0;
  if (schedule.interleaves != 0) inner = bit(static_cast<int>(schedule.vector_axis) + 1);
  set_outer_axes(nest, parallel & ~inner, schedule);
  if (schedule.vector_axis >= 0) chunk_vector_axis(nest, kMaxElements, schedule);
  return schedule;
}

}  // namespace

MapTasks divide_into_tasks(const LoopNest& nest, const MapSchedule& schedule) {
  MapTasks tasks;
  for (int axis = 0; axis < std::ssize(nest.extents); ++axis)
    ((schedule.outer_axes & bit(axis)) != 0 ? tasks.outer_axes : tasks.inner_axes).push_back(axis);
  const Variables shared = axes_sharing_gathers(nest);
  std::ranges::stable_partition(tasks.inner_axes,
                                [&](int axis) { return (shared & bit(axis)) == 0; });
  // A row's loops go inside all that its reductions depend on.
  const Variables parallel = parallel_axes(nest);
  std::ranges::stable_partition(tasks.inner_axes,
                                [&](int axis) { return (parallel & bit(axis)) != 0; });
  if (schedule.vector_axis >= 0 && schedule.vectors_in_chunk > 0) {
    const Extent chunks = ceil_div(nest.extents[schedule.vector_axis],
                                   schedule.vector_width * schedule.vectors_in_chunk);
    tasks.chunks = schedule.vectors_in_chunk == 1 ? as_dimension(chunks) : as_own_dimension(chunks);
  }
  tasks.count = count_points(nest.extents, schedule.outer_axes) * tasks.chunks;
  return tasks;
}

MapSchedule choose_map_schedule(const LoopNest& nest, const MapLoad& load, const Target& target) {
  return target.has_cpu_style() ? for_cpu(nest, load.work, target) : for_gpu(nest, load, target);
}

}  // namespace ocellus::opencl
