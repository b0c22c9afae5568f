// State that a session keeps between runs.
//
//   before = State(initial);  ...;  KeepState(before, after)
//
// As it stands, such a graph is the first run. runtime/kept_state.h makes an input of `initial`,
// and feeds each KeepState's output back to it.
#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

void read_state(Lowering& op) { op.set_output(0, op.input(0)); }

void keep_state(Lowering& op) {
  const Value before = op.input(0);
  const Value after = op.input(1);
  if (op.slot(after).sample_depth)
    fail(ErrorCode::Unsupported,
         "a model that keeps state cannot be run on each of several samples");
  if (before.type != after.type || before.shape != after.shape) {
    fail(ErrorCode::Unsupported,
         "the state would change from {} {} to {} {}, which is not supported", name_of(before.type),
         to_string(before.shape), name_of(after.type), to_string(after.shape));
  }
  op.set_output(0, after);
}

}  // namespace

void add_state(Operators& table) {
  table.insert(
      {{"ocellus.State", {1, {}, read_state}}, {"ocellus.KeepState", {2, {}, keep_state}}});
}

}  // namespace ocellus
