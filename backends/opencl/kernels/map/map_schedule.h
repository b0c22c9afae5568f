#pragma once

#include "backends/opencl/emit/emitter.h"
#include "backends/opencl/kernels/map/loop_nest.h"
#include "backends/opencl/schedule/launch_bounds.h"

namespace ocellus::opencl {

/// How a loop nest is shared among work-items. A *task* is one point of the outer axes, and one
/// chunk of the vector axis; it runs the inner axes as loops.
struct MapSchedule {
  int64_t outer_axes = 0;  ///< A bit for each.
  int64_t vector_axis = -1;
  int64_t vector_width = 1;
  int64_t vectors_in_chunk = 1;  ///< 0: all of them.
  int64_t reduction_width = 1;
  int64_t tasks_in_item = 1;
  int64_t group_size = 1;
  int64_t tests_alignment = 0;  ///< 1 if only a run tells whether its vectors are aligned.
  int64_t interleaves = 0;      ///< 1 if an item takes the short last axis whole, with no loop.
  int64_t fastest_axis = -1;    ///< If set, the outer axis that neighbouring tasks step along.
  Team team;                    ///< If it has several members, they share one task.

  void list(const FieldVisitor& visit) {
    visit("outer_axes", outer_axes);
    visit("vector_axis", vector_axis);
    visit("vector_width", vector_width);
    visit("vectors_in_chunk", vectors_in_chunk);
    visit("reduction_width", reduction_width);
    visit("tasks_in_item", tasks_in_item);
    visit("group_size", group_size);
    visit("tests_alignment", tests_alignment);
    visit("interleaves", interleaves);
    visit("fastest_axis", fastest_axis);
    visit("team_size", team.size);
    visit("team_spacing", team.spacing);
  }
};

/// What follows from a schedule.
struct MapTasks {
  std::vector<int> outer_axes;
  std::vector<int> inner_axes;  ///< Outermost first. Includes the vector axis.
  Extent chunks = 1;
  Extent count = 1;
};

MapTasks divide_into_tasks(const LoopNest& nest, const MapSchedule& schedule);

/// What a schedule goes by, besides the nest.
struct MapLoad {
  double work = 0;           ///< The estimate for all of it.
  int64_t widest_store = 4;  ///< The elements that one instruction can store.
  LaunchBounds bounds;
  bool can_interleave = false;  ///< Whether the output allows that.
};

MapSchedule choose_map_schedule(const LoopNest& nest, const MapLoad& load, const Target& target);

}  // namespace ocellus::opencl
