#include "graph/planner/plan.h"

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
  remove_dead_code(program);
  fold_constants(program);
  if (device.takes_serial_forms) take_serial_forms(program);
  join_slices(program);
  inline_free_maps(program);
  tabulate_byte_functions(program);
  inline_free_maps(program);
  fuse_into_stores(program);
  inline_cheap_maps(program, device);
  fuse_into_stores(program);
  tabulate_byte_functions(program);
  choose_integer_operands(program, device);
  fold_scales_into_weights(program, device);
  fuse_attention(program, device);
  if (device.packs_pictures || device.copies_bytes) pack_pictures(program, device);
  if (device.stages_inputs) fuse_into_inputs(program, device);
  if (device.launches_are_expensive) split_long_reductions(program, device);
  order_for_memory(program);
  write_in_place(program);
  skip_dead_rows(program);
  choose_layouts(program);
  if (device.stores_halves) store_halves(program);
  Status overflows = device.stores_halves ? watch_halves(program, device) : Status();
  std::vector<PlannedLaunch> launches = device.launches_are_expensive
                                            ? join_siblings(program, device.costs)
                                            : one_launch_each(program);
  gather_flags(program, launches, device);
  Plan plan = with_memory(std::move(program), std::move(launches), device);
  plan.overflows = std::move(overflows);
  return plan;
}

Plan make_unfused_plan(Program program) {
  remove_dead_code(program);
  std::vector<PlannedLaunch> launches = one_launch_each(program);
  return with_memory(std::move(program), std::move(launches), {});
}

}  // namespace ocellus
