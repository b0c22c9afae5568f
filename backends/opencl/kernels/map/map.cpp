// The kernel of a Map, with any reductions in it.
#include "backends/opencl/kernels/map/map_schedule.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

constexpr int kTask = kLane - 1;
constexpr int kChunk = kLane - 2;
constexpr int kRowPoint = kLane - 3;

struct MapWriter {
  Source& source;
  Emitter& emitter;
  const MapSchedule& schedule;
  const Shape& extents;

  /// Binds the outer axes and the chunk from the task's number.
  void decode_task() const {
    Shape sizes;
    for (const int axis : schedule.outer_axes) sizes.push_back(extents[axis]);
    sizes.push_back(schedule.chunks);
    emitter.bind(kTask, "task");
    const Indices point = unflatten(variable(kTask, schedule.tasks), sizes);
    for (size_t i = 0; i < schedule.outer_axes.size(); ++i) {
      emitter.bind(schedule.outer_axes[i], emitter.value(point[i]));
    }
    emitter.bind(kChunk, emitter.value(point.back()));
  }

  void write_loops(size_t depth, const Expr& offset, const Expr& value) const {
    if (depth == schedule.inner_axes.size()) return emitter.store(offset, value);
    emitter.hoist(value);
    const int axis = schedule.inner_axes[depth];
    if (axis == schedule.vector_axis) return write_vector_loop(depth, offset, value);
    if (extents[axis] <= 4 && depth + 1 == schedule.inner_axes.size())
      source.line("#pragma unroll");
    emitter.open_loop(axis, "0", std::to_string(extents[axis]));
    write_loops(depth + 1, offset, value);
    emitter.close();
  }

  /// The chunk's whole vectors, and in the last chunk the lanes that are left.
  void write_vector_loop(size_t depth, const Expr& offset, const Expr& value) const {
    const int axis = schedule.vector_axis;
    const int64_t width = schedule.vector_width;
    const int64_t whole = extents[axis] / width;
    const Expr chunk = variable(kChunk, schedule.chunks);
    const auto write_body = [&](const Expr& vector, int64_t lanes) {
      emitter.set_lanes(lanes);
      const Bindings position = {{axis, vector * width + variable(kLane, lanes)}};
      write_loops(depth + 1, substitute(offset, position), substitute(value, position));
      emitter.close();
    };
    if (whole > 0) {
      const Expr start = chunk * schedule.vectors_in_chunk;
      const std::string end = emitter.value(min(start + schedule.vectors_in_chunk, whole));
      emitter.open_loop(axis, emitter.value(start), end);
      write_body(variable(axis, whole), width);
    }
    if (const int64_t left = extents[axis] % width; left > 0) {
      emitter.open(fmt::format("if ({})", emitter.value(equal(chunk, schedule.chunks - 1))));
      write_body(index(whole), left);
    }
  }

  void write_single(const LoopNest& nest) const {
    if (schedule.tasks_in_item == 1) {
      source.line("const index_t task = ITEM;");
      source.line("if (task >= {}) return;", schedule.tasks);
      emitter.open("");
    } else {
      source.line("const index_t first = ITEM * {};", schedule.tasks_in_item);
      source.line("const index_t end = min(first + {}, (index_t){});", schedule.tasks_in_item,
                  schedule.tasks);
      emitter.open("for (index_t task = first; task < end; ++task)");
    }
    decode_task();
    Variables known = 0;
    for (const int axis : schedule.outer_axes) known |= bit(axis);
    const bool skips = nest.is_needed->free != 0 && (nest.is_needed->free & ~known) == 0;
    if (skips) emitter.open(fmt::format("if ({})", emitter.value(nest.is_needed)));
    write_loops(0, nest.offset, nest.value);
    if (skips) emitter.close();
    emitter.close();
  }

  /// Every item reaches the barriers, so a team past the last task repeats it without storing.
  void write_team(const LoopNest& nest) const {
    const auto [size, spacing] = schedule.team;
    const int64_t teams = schedule.group_size / size;
    source.line("const index_t seat = member / {} % {};", spacing, size);
    source.line("const index_t team = work_group * {0} + member / {1} % {0};", teams,
                spacing == 1 ? size : 1);
    source.line("const index_t task = min(team, (index_t){});", schedule.tasks - 1);
    decode_task();
    emitter.hoist(nest.value);

    Shape row;
    for (const int axis : schedule.inner_axes) row.push_back(extents[axis]);
    const Indices point = unflatten(variable(kRowPoint, element_count(row)), row);
    Bindings axes;
    for (size_t i = 0; i < row.size(); ++i) axes[schedule.inner_axes[i]] = point[i];
    emitter.open_loop(kRowPoint, "seat", fmt::format("(team == task ? {} : 0)", element_count(row)),
                      std::to_string(size));
    emitter.store(substitute(nest.offset, axes), substitute(nest.value, axes));
    emitter.close();
  }
};

}  // namespace

Kernel generate_map(const Program& program, const Primitive& primitive, const Target& target) {
  KernelTensors tensors(program, primitive.output);
  LoopNest nest = {primitive.extents, tensors.output_offset(primitive.store),
                   tensors.address(primitive.value)};
  if (const auto& live = primitive.live) {
    nest.is_needed =
        cast(live->row, DataType::I32) < tensors.address(load(live->count, DataType::I32, {}));
  }
  nest = simplify(nest);
  const MapSchedule schedule = choose_map_schedule(nest, estimate_work(primitive), target);

  Source source;
  tensors.define_macros(source);
  source.define("GROUP_SIZE", schedule.group_size);
  source.open("BODY");
  Emitter emitter(source, tensors, schedule.reduction_width, schedule.team);
  const MapWriter writer{source, emitter, schedule, nest.extents};
  if (schedule.team.size > 1) {
    writer.write_team(nest);
  } else {
    writer.write_single(nest);
  }
  source.close();

  const int64_t items = ceil_div(schedule.tasks, schedule.tasks_in_item) * schedule.team.size;
  return {source.finish(),
          tensors.arguments(),
          ceil_div(items, schedule.group_size),
          schedule.group_size,
          schedule.team.size > 1
              ? fmt::format("{} teams of {}", schedule.tasks, schedule.team.size)
              : fmt::format("{} items, vectors of {}", items, schedule.vector_width),
          schedule.team.size > 1,
          schedule.team.size > 1 ? 8 * schedule.group_size : 0};
}

}  // namespace ocellus::opencl
