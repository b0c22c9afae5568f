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

/// A search is a long chain of gathers, which vectors only make slower to compile.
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

MapSchedule for_cpu(const LoopNest& nest, double work, const Target& target) {
  MapSchedule schedule{.reduction_width = target.device.vector_width};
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
          std::min(target.device.vector_width, width_for(typical(nest.extents[axis])));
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
  schedule.tasks_in_item = ceil_div(divide_into_tasks(nest, schedule).count.present(), items);
  // Items stay worth handing out when a later run is much larger.
  if (!is_fixed(nest.extents))
    schedule.tasks_in_item *=
        static_cast<int64_t>(std::max(kWorkInCpuItem / std::max(work, 1.0), 1.0));
  return schedule;
}

/// Whether every access along `axis` is one aligned vector of `width`, or a single element.
bool moves_whole_vectors(const LoopNest& nest, int axis, int64_t width) {
  std::vector<Expr> offsets = {nest.offset};
  for (const Expr& node : find_all(nest.value, Op::Load)) offsets.push_back(node.operand(0));
  return is_multiple(index(nest.extents[axis]), width) &&
         std::ranges::all_of(offsets, [&](const Expr& offset) {
           const auto strided = split_stride(offset, axis);
           return strided && (strided->stride.is(0) ||
                              (strided->stride.is(1) && is_multiple(strided->rest, width)));
         });
}

MapSchedule for_gpu(const LoopNest& nest, const Target& target) {
  const Variables parallel = parallel_axes(nest);
  const int64_t rows = present_points(nest, parallel);
  const int64_t wanted_items = target.items_to_fill();
  const Expr reduction = longest_reduction(nest.value);
  const int64_t length =
      std::max(reduction ? length_of(reduction) : 1, present_points(nest, ~parallel));
  const int64_t limit = std::min<int64_t>(target.device.max_group_size, 256);

  MapSchedule schedule{.group_size = std::min<int64_t>(limit, 128)};
  const bool along_memory = runs_along_memory(reduction);
  Variables outer = parallel;
  if (length >= 32 && target.device.local_bytes > 0 && (along_memory || rows < wanted_items)) {
    // Neighbouring items must read neighbouring elements: members if the reduction runs along
    // memory, else the same member of neighbouring teams.
    const int64_t teams_at_least =
        along_memory ? 1 : std::min({width_for(rows), int64_t{16}, limit});
    int64_t size = std::min(width_for(length / 4), limit / teams_at_least);
    while (size > (along_memory ? 32 : 2) && rows * size > 2 * wanted_items) size /= 2;
    schedule.group_size = std::max(schedule.group_size, size * teams_at_least);
    schedule.team = {size, along_memory ? 1 : schedule.group_size / size};
  } else if (const int last = static_cast<int>(nest.extents.size()) - 1;
             rows >= 2 * wanted_items && (parallel & bit(last)) != 0 &&
             moves_whole_vectors(nest, last, 4) && can_vectorise({nest.value}, last)) {
    schedule.vector_axis = last;
    schedule.vector_width = 4;
    // A plain copy is bound by how fast the device starts work-groups, unless they are large.
    if (rows >= 16 * wanted_items) schedule.group_size = limit;
  } else if (rows >= wanted_items) {
    outer &= ~axes_sharing_gathers(nest);
  }
  set_outer_axes(nest, outer, schedule);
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
    tasks.chunks = as_dimension(ceil_div(nest.extents[schedule.vector_axis],
                                         schedule.vector_width * schedule.vectors_in_chunk));
  }
  tasks.count = count_points(nest.extents, schedule.outer_axes) * tasks.chunks;
  return tasks;
}

MapSchedule choose_map_schedule(const LoopNest& nest, double work, const Target& target) {
  return target.has_cpu_style() ? for_cpu(nest, work, target) : for_gpu(nest, target);
}

}  // namespace ocellus::opencl
