#include "graph/planner/plan.h"

#include "graph/planner/inspect/inspector.h"
#include "graph/planner/split_windows.h"
#include "graph/planner/stage_samples.h"
#include "graph/planner/stage_stores.h"

namespace ocellus {
namespace {

Plan with_memory(Program program, std::vector<PlannedLaunch> launches, const DeviceTraits& device) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(program, launches);
  return {std::move(program), std::move(launches),
          assign_memory(lifetimes, device.max_buffer_bytes), peak_live_bytes(lifetimes)};
}

}  // namespace

Plan make_plan(Program program, const DeviceTraits& device) {
  if (program.sizes) program.sizes->set_origin("the planner");
  Inspector inspector;
  inspector.after("lowering", program);
  const auto run = [&](std::string_view name, const auto& pass, const auto&... settings) {
    pass(program, settings...);
    inspector.after(name, program);
  };
  run("remove_dead_code", remove_dead_code);
  run("fold_constants", fold_constants, device);
  if (program.sizes && !device.has_doubles) run("fold_doubles", fold_doubles);
  if (device.takes_serial_forms) run("take_serial_forms", take_serial_forms);
  run("join_slices", join_slices);
  run("nest_concats", nest_concats);
  run("inline_free_maps", inline_free_maps);
  run("join_phases", join_phases);
  run("tabulate_byte_functions", tabulate_byte_functions);
  run("inline_free_maps", inline_free_maps);
  run("fuse_into_stores", fuse_into_stores);
  run("inline_cheap_maps", inline_cheap_maps, device);
  run("fuse_into_stores", fuse_into_stores);
  run("tabulate_byte_functions", tabulate_byte_functions);
  run("choose_integer_operands", choose_integer_operands, device);
  run("fold_scales_into_weights", fold_scales_into_weights, device);
  if (device.launches_are_expensive) run("fold_upsampling", fold_upsampling, device);
  if (device.launches_are_expensive) run("trim_windows", trim_windows);
  run("split_deep_depthwise", split_deep_depthwise);
  run("fuse_attention", fuse_attention, device);
  if (device.launches_are_expensive) run("join_projections", join_projections, device);
  if (device.takes_half_vectors()) run("join_summed_layers", join_summed_layers);
  if (device.packs_pictures || device.copies_bytes) run("pack_pictures", pack_pictures, device);
  if (device.stages_inputs) run("fuse_into_inputs", fuse_into_inputs, device);
  if (device.launches_are_expensive)
    run("interleave_recurrent_weights", interleave_recurrent_weights);
  if (device.launches_are_expensive) run("split_long_reductions", split_long_reductions, device);
  if (device.takes_serial_forms) run("split_moments", split_moments);
  run("order_for_memory", order_for_memory);
  run("write_in_place", write_in_place);
  run("skip_dead_rows", skip_dead_rows);
  run("choose_layouts", choose_layouts, device);
  if (device.stores_halves) run("store_halves", store_halves);
  if (device.takes_serial_forms) {
    run("stage_sampled_channels", stage_sampled_channels);
    run("split_windows", split_windows);
  }
  run("join_interleaved_stores", join_interleaved_stores, device);
  if (device.takes_serial_forms) {
    run("stage_scattered_stores", stage_scattered_stores);
    run("stage_wide_stores", stage_wide_stores);
  }
  Status overflows;
  if (device.stores_halves)
    run("watch_halves", [&](Program& own) { overflows = watch_halves(own, device); });
  std::vector<PlannedLaunch> launches = one_launch_each(program);
  if (device.launches_are_expensive)
    run("join_siblings", [&](Program& own) { launches = join_siblings(own, device.costs); });
  if (!overflows.empty())
    run("gather_flags", [&](Program& own) { gather_flags(own, launches, device); });
  Plan plan = with_memory(std::move(program), std::move(launches), device);
  plan.overflows = std::move(overflows);
  inspector.after("assign_memory", plan);
  return plan;
}

Plan make_unfused_plan(Program program) {
  Inspector inspector;
  inspector.after("lowering", program);
  remove_dead_code(program);
  std::vector<PlannedLaunch> launches = one_launch_each(program);
  Plan plan = with_memory(std::move(program), std::move(launches), {});
  inspector.after("assign_memory", plan);
  return plan;
}

}  // namespace ocellus
