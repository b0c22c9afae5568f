// Finds out at run time whether a value was too large for f16.
//
//   flags = 0;  a = f(x), which may set flags[2];  b = g(a), flags[1];  status = max(flags)
//
// The flags lie in the pool, which such a kernel writes to already, so it takes no further buffer.
#include <algorithm>

#include "graph/planner/passes.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/intervals.h"

namespace ocellus {
namespace {

void insert_primitive(Program& program, std::vector<PlannedLaunch>& launches, size_t launch,
                      bool joins, Primitive primitive) {
  const size_t position = launch < launches.size() ? launches[launch].first : launches.back().end;
  program.primitives.insert(program.primitives.begin() + position, std::move(primitive));
  if (!joins) launches.insert(launches.begin() + launch, {position, position});
  ++launches[launch].end;
  for (PlannedLaunch& later : std::span(launches).subspan(launch + 1))
    later = {later.first + 1, later.end + 1};
}

}  // namespace

Status watch_halves(Program& program, const DeviceTraits& device) {
  Intervals intervals(program);
  const auto may_be_too_large = [&](const Expr& value) {
    return !program.is_constant(value) && !intervals.of(value).lies_within(kHalfRange);
  };
  Status status;
  std::vector<RangeWatch*> watches;
  std::vector<bool> is_ready(program.tensors.size());
  for (const TensorId id : program.inputs) is_ready[id] = true;
  for (Primitive& primitive : program.primitives) {
    const TensorSlot& output = program.tensors[primitive.output];
    const RangeWatch watch{
        .stores = output.role == Role::Intermediate && output.type == DataType::F16 &&
                  !intervals.of(primitive.value).lies_within(kHalfRange),
        .sums =
            primitive.takes_halves() &&
            (device.sums_halves || (device.rounds_operands &&
                                    std::ranges::any_of(primitive.factors(), may_be_too_large))),
        .count = output.count};
    is_ready[primitive.output] = true;
    if ((!watch.stores && !watch.sums) || (watch.count && !is_ready[*watch.count])) continue;
    watches.push_back(&primitive.watch.emplace(watch));
    status.push_back({primitive.nodes,
                      std::string(watch.sums ? "a value is not finite, or" : "a value") +
                          " passes 65,504, the most that fp16 can hold. Use the precision fp32"});
  }
  if (status.empty()) return status;
  const TensorId flags = program.add_tensor(DataType::I32, {status.size() + 1});
  int64_t number = std::ssize(status);
  for (RangeWatch* watch : watches)
    std::tie(watch->flags, watch->number) = std::pair(flags, number--);
  return status;
}

void gather_flags(Program& program, std::vector<PlannedLaunch>& launches,
                  const DeviceTraits& device) {
  std::vector<size_t> watching;
  TensorId flags = 0;
  for (size_t launch = 0; launch < launches.size(); ++launch) {
    for (size_t i = launches[launch].first; i < launches[launch].end; ++i) {
      if (!program.primitives[i].watch) continue;
      flags = program.primitives[i].watch->flags;
      watching.push_back(launch);
    }
  }
  if (watching.empty()) return;
  const Extents shape = program.tensors[flags].shape;
  const TensorId word = program.add_tensor(DataType::I32, {}, Role::Output);
  program.outputs.push_back(word);

  // Each shares a launch with other work, where there is any outside the watched launches.
  const bool has_later = watching.back() + 1 < launches.size();
  const Expr flag = load(flags, DataType::I32, {variable(kFirstBoundVariable, shape[0])});
  insert_primitive(
      program, launches, watching.back() + 1, device.launches_are_expensive && has_later,
      {Map{}, word, {}, {}, reduce(Op::Max, kFirstBoundVariable, flag, index(shape[0]))});
  const bool joins_earlier = device.launches_are_expensive && watching[0] > 0;
  insert_primitive(program, launches, watching[0] - (joins_earlier ? 1 : 0), joins_earlier,
                   {Map{}, flags, shape, variables_for(shape), number(DataType::I32, 0)});
}

}  // namespace ocellus
