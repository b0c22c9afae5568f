// A Map, with any reductions in it. Its loops are generated, so it has no .cl file.
#include "backends/opencl/kernels/map/interior.h"
#include "backends/opencl/kernels/map/map_schedule.h"
#include "backends/opencl/kernels/map/planar_depthwise.h"
#include "backends/opencl/schedule/ranking.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

constexpr int kTask = kLane - 1;
constexpr int kChunk = kLane - 2;
constexpr int kRowPoint = kLane - 3;

/// A larger expression takes too long to compile twice.
constexpr size_t kMostRepeatedNodes = 200;

struct MapWriter {
  Source& source;
  Emitter& emitter;
  const MapSchedule& schedule;
  const MapTasks& tasks;
  const Extents& extents;
  bool has_cpu_style;
  bool interleaves;  ///< Whether the output allows that.

  /// Binds the outer axes and the chunk from the task's number.
  void decode_task() const {
    std::vector<int> order = tasks.outer_axes;
    order.push_back(kChunk);
    std::ranges::stable_partition(order, [&](int axis) { return axis != schedule.fastest_axis; });
    Extents sizes;
    for (const int axis : order) sizes.push_back(axis == kChunk ? tasks.chunks : extents[axis]);
    emitter.bind(kTask, "task");
    const Indices point = unflatten(variable(kTask, tasks.count), sizes);
    for (size_t i = 0; i < order.size(); ++i) emitter.bind(order[i], emitter.value(point[i]));
  }

  /// Each point of the axes from `depth` on, if there are as few as a pixel has channels.
  std::vector<Bindings> few_points(size_t depth) const {
    std::vector<Bindings> points(1);
    for (const int axis : std::span(tasks.inner_axes).subspan(depth)) {
      if (!extents[axis].is_fixed() || extents[axis] * points.size() > kMostInterleaved) return {};
      std::vector<Bindings> more;
      for (Bindings& point : points) {
        for (int64_t i = 0; i < extents[axis].fixed(); ++i) {
          point[axis] = index(i);
          more.push_back(point);
        }
      }
      points = std::move(more);
    }
    return points;
  }

  /// With no loop, so that the points can share their gathers and their stores.
  void write_points(const std::vector<Bindings>& points, const Expr& offset, const Expr& value,
                    int64_t lanes) const {
    const Expr first = substitute(offset, points[0]);
    const auto strided = split_stride(first, kLane);
    bool are_interleaved = interleaves && lanes == width_for(lanes) && strided &&
                           strided->stride.is(std::ssize(points));
    Indices values;
    for (const Bindings& point : points) {
      are_interleaved = are_interleaved && substitute(offset, point) == first + values.size();
      emitter.value(values.emplace_back(substitute(value, point)));
    }
    if (are_interleaved) return emitter.store_interleaved(strided->rest, values);
    for (size_t i = 0; i < points.size(); ++i)
      emitter.store(substitute(offset, points[i]), values[i]);
  }

  /// `lanes` is 1 outside the loop over the vectors.
  void write_loops(size_t depth, const Expr& offset, const Expr& value, int64_t lanes = 1) const {
    if (depth == tasks.inner_axes.size()) return emitter.store(offset, value);
    if (const auto points = few_points(depth);
        (has_cpu_style || schedule.interleaves != 0) && lanes > 1 && !points.empty())
      return write_points(points, offset, value, lanes);
    emitter.hoist(value);
    const int axis = tasks.inner_axes[depth];
    if (axis == schedule.vector_axis) return write_vector_loop(depth, offset, value);
    const bool is_innermost = depth + 1 == tasks.inner_axes.size();
    if (extents[axis].is_fixed() && extents[axis] <= 4 && is_innermost) {
      source.line("#pragma unroll");
    } else if (is_innermost && size_of(value->type) <= 2) {
      source.line("NARROW_LOOP");
    }
    emitter.open_loop(axis, "0", emitter.value(index(extents[axis])));
    write_loops(depth + 1, offset, value, lanes);
    emitter.close();
  }

  /// The chunk's whole vectors, and in the last chunk the lanes that are left.
  void write_vector_loop(size_t depth, const Expr& offset, const Expr& value) const {
    const int axis = static_cast<int>(schedule.vector_axis);
    const int64_t width = schedule.vector_width;
    const Extent& extent = extents[axis];
    const Extent whole = floor_div(extent, width);
    const Expr chunk = variable(kChunk, tasks.chunks);
    const auto write_body = [&](const Expr& first, int64_t lanes, const Expr& own_value) {
      emitter.set_lanes(lanes);
      const Bindings position = {{axis, first + variable(kLane, lanes)}};
      write_loops(depth + 1, substitute(offset, position), substitute(own_value, position), lanes);
      emitter.close();
    };
    const std::optional<Interior> interior = has_cpu_style && width > 1 && typical(extent) >= width
                                                 ? find_interior(value, axis, extent, width)
                                                 : std::nullopt;
    // A narrow vector at an edge would load its lanes one by one, so there the last one overlaps.
    const bool overlaps = interior && extent.is_fixed() && extent > width;
    if (!whole.is(0)) {
      const Extent vectors = overlaps ? ceil_div(extent, width) : whole;
      const Expr start = chunk * schedule.vectors_in_chunk;
      const std::string end = emitter.value(schedule.vectors_in_chunk == 0
                                                ? index(vectors)
                                                : min(start + schedule.vectors_in_chunk, vectors));
      emitter.open_loop(axis, emitter.value(start), end);
      const Expr first = overlaps ? min(variable(axis, vectors) * width, extent - width)
                                  : whole_vector(axis, extent, width) * width;
      if (interior && typical(extent) >= 3 * width &&
          nodes_of({value}).size() <= kMostRepeatedNodes) {
        emitter.open(
            fmt::format("if ({})", emitter.value(substitute(interior->holds, {{axis, first}}))));
        write_body(first, width, interior->value);
        emitter.open("else");
        write_body(first, width, value);
        emitter.close();
      } else {
        write_body(first, width, value);
      }
    }
    if (overlaps || is_multiple(index(extent), width)) return;
    emitter.open(fmt::format("if ({})", emitter.value(equal(chunk, tasks.chunks - 1))));
    if (extent.is_fixed()) return write_body(index(whole * width), (extent % width).fixed(), value);
    // Only a run tells how many are left, so they are taken one by one.
    emitter.open_loop(axis, emitter.value(index(whole * width)), emitter.value(index(extent)));
    write_body(variable(axis, extent), 1, value);
    emitter.close();
  }

  void write_single(const LoopNest& nest) const {
    if (schedule.tasks_in_item == 1) {
      source.line("const index_t task = ITEM;");
      source.line("if (task >= {}) return;", emitter.value(index(tasks.count)));
      emitter.open("");
    } else {
      source.line("const index_t first = ITEM * {};", schedule.tasks_in_item);
      source.line("const index_t end = min(first + {}, (index_t){});", schedule.tasks_in_item,
                  emitter.value(index(tasks.count)));
      emitter.open("for (index_t task = first; task < end; ++task)");
    }
    decode_task();
    Variables known = 0;
    for (const int axis : tasks.outer_axes) known |= bit(axis);
    const bool skips = nest.is_needed->free != 0 && (nest.is_needed->free & ~known) == 0;
    if (skips) emitter.open(fmt::format("if ({})", emitter.value(nest.is_needed)));
    write_loops(0, nest.offset, nest.value);
    if (skips) emitter.close();
    emitter.close();
  }

  /// Every item reaches the barriers, so a team past the last task repeats it without storing.
  void write_team(const LoopNest& nest) const {
    const Team& team = schedule.team;
    const int64_t teams = schedule.group_size / team.size;
    source.line("const index_t seat = member / {} % {};", team.spacing, team.size);
    source.line("const index_t team = work_group * {0} + member / {1} % {0};", teams,
                team.spacing == 1 ? team.size : 1);
    source.line("const index_t task = min(team, (index_t){});",
                emitter.value(index(tasks.count - 1)));
    decode_task();
    emitter.bind(kSeat, "seat");
    emitter.set_lanes(std::max(schedule.vector_width, schedule.reduction_width));

    // The lanes are neighbouring rows, or else neighbours in the row.
    Bindings axes;
    std::vector<int> row_axes;
    Extents row;
    for (const int axis : tasks.inner_axes) {
      if (axis == schedule.vector_axis) {
        axes[axis] = variable(kChunk, tasks.chunks) * schedule.vector_width +
                     variable(kLane, schedule.vector_width);
      } else {
        row_axes.push_back(axis);
        row.push_back(extents[axis]);
      }
    }
    const Extent length = element_count(row);
    const Indices point = unflatten(variable(kRowPoint, length), row);
    for (size_t i = 0; i < row.size(); ++i) axes[row_axes[i]] = point[i];
    write_row(length, substitute(nest.offset, axes), substitute(nest.value, axes));
  }

  void write_row(const Extent& length, const Expr& offset, const Expr& value) const {
    emitter.hoist(value);
    const bool takes_vectors =
        is_multiple(index(length), schedule.reduction_width) && can_vectorise({value}, kRowPoint);
    const int64_t width = takes_vectors ? schedule.reduction_width : 1;
    const auto at = [](const Expr& x, const Expr& position) {
      return substitute(x, {{kRowPoint, position}});
    };
    const auto store_at = [&](const Expr& position) {
      emitter.set_lanes(std::max(schedule.vector_width, width));
      emitter.store(at(offset, position), at(value, position));
      emitter.close();
    };
    const std::vector<TeamIteration> iterations = schedule.team.iterations(length, width);
    // A store would keep the loads of the next iteration from starting.
    for (const TeamIteration& iteration : iterations) emitter.value(at(value, iteration.position));
    for (const auto& [position, exists] : iterations) {
      emitter.open(fmt::format("if (team == task && {})", emitter.value(exists)));
      store_at(position);
    }
    if (!iterations.empty()) return;
    const Extent vectors = length / width;
    emitter.open_loop(kRowPoint, "seat",
                      fmt::format("(team == task ? {} : 0)", emitter.value(index(vectors))),
                      std::to_string(schedule.team.size));
    store_at(variable(kRowPoint, vectors) * width + variable(kLane, width));
  }
};

LoopNest nest_of(const Work& work, KernelTensors& tensors) {
  const Primitive primitive = as_map(work.primitive);
  LoopNest nest = {primitive.extents, tensors.output_offset(primitive.store),
                   tensors.address(primitive.value)};
  if (const auto& live = primitive.live) {
    nest.is_needed =
        cast(live->row, DataType::I32) < tensors.address(load(live->count, DataType::I32, {}));
  }
  return simplify(nest, work.target.has_cpu_style() ? 1 : 4);
}

/// If a CPU should store past its caches at some sizes: the condition, in OpenCL C.
std::optional<std::string> streaming_condition(const Work& work, const LoopNest& nest,
                                               const MapSchedule& schedule, Draft& draft) {
  // With its inputs, such an output is more than the last cache of a desktop processor holds.
  constexpr int64_t kLeastStreamedBytes = 16 << 20;
  constexpr int64_t kLeastStreamedRun = 256;
  const TensorSlot& output = work.program.tensors[work.primitive.output];
  if (!draft.has_loose_tensors || output.role != Role::Output || schedule.vector_width == 1 ||
      nest.value->bound != 0 || output.type == DataType::F16 ||
      typical(nest.extents[schedule.vector_axis]) < kLeastStreamedRun)
    return std::nullopt;
  const Extent size = draft.tensors.size(0);
  const auto least = static_cast<int64_t>(kLeastStreamedBytes / size_of(output.type));
  if (size.is_fixed() && size < least) return std::nullopt;
  return fmt::format("{} >= {}", draft.tensors.spell(size), least);
}

bool allows_interleaving(const Work& work) {
  return can_interleave(work.program.tensors[work.primitive.output].type) && !work.primitive.watch;
}

bool takes_map(const Work& work) { return work.primitive.is_map() || is_planar_depthwise(work); }

std::vector<Candidate> map_candidates(const Work& work, size_t count) {
  KernelTensors tensors(work.program, work.primitive.output);
  const LoopNest nest = nest_of(work, tensors);
  const DataType type = work.program.tensors[work.primitive.output].type;
  const MapLoad load{estimate_work(work.primitive),
                     type == DataType::F16                                  ? 8
                     : is_byte(type) && work.target.device.ptx.is_available ? 16
                                                                            : 4,
                     launch_bounds(work), allows_interleaving(work)};
  std::vector<Candidate> all = candidates_by_rule(work.target, count, [&](const Target& target) {
    return to_parameters(choose_map_schedule(nest, load, target));
  });
  for (Candidate& each : all)
    each.preference = work.primitive.is_map() ? Preference::Usual : Preference::Favourite;
  return all;
}

Kernel emit_map(const Work& work, const Parameters& parameters) {
  auto schedule = from_parameters<MapSchedule>(parameters);
  schedule.team.shuffles = work.target.device.ptx.is_available && schedule.group_size % kWarp == 0;
  Draft draft(work);
  draft.needs.group_size = schedule.group_size;
  const LoopNest nest = nest_of(work, draft.tensors);
  const MapTasks tasks = divide_into_tasks(nest, schedule);
  const Extent items = ceil_div(tasks.count, schedule.tasks_in_item) * schedule.team.size;
  const bool has_teams = schedule.team.size > 1;

  draft.source.open("BODY");
  Emitter emitter(draft, schedule.reduction_width, schedule.team);
  const MapWriter writer{draft.source,
                         emitter,
                         schedule,
                         tasks,
                         nest.extents,
                         draft.has_cpu_style,
                         allows_interleaving(work)};
  if (schedule.tests_alignment != 0) emitter.test_alignment();
  const auto streams_if = streaming_condition(work, nest, schedule, draft);
  if (streams_if) emitter.stream_stores(*streams_if);
  if (has_teams) {
    writer.write_team(nest);
  } else {
    writer.write_single(nest);
  }
  if (streams_if) draft.source.line("if ({}) FINISH_STREAMS();", *streams_if);
  draft.source.close();
  return draft.finish(
      {}, ceil_div(items, schedule.group_size),
      has_teams
          ? fmt::format("{} teams of {}, vectors of {}", in_words(tasks.count), schedule.team.size,
                        std::max(schedule.vector_width, schedule.reduction_width))
          : fmt::format("{} items, vectors of {}", in_words(items), schedule.vector_width));
}

}  // namespace

extern const Family map_family = {"map", takes_map, map_candidates, emit_map};

}  // namespace ocellus::opencl
