#include "graph/lower/status_word.h"

#include <algorithm>

#include "graph/primitives/intervals.h"

namespace ocellus {
namespace {

/// More elements than a few times this are checked in parts, which run side by side.
constexpr int64_t kElementsInPart = 1024;

bool always_passes(const Check& check, const Interval& values) {
  if (check.allowed.empty()) return !values.contains(0);
  if (!values.lies_within({-kMaxElements, kMaxElements})) return false;
  return std::ranges::all_of(check.allowed, [&](const Bounds& bounds) {
    return surely_at_most(bounds.low, static_cast<int64_t>(std::floor(values.low))) &&
           surely_at_most(static_cast<int64_t>(std::ceil(values.high)), bounds.high);
  });
}

/// Of the element at a row-major `position`.
Expr is_refused(const Check& check, const Expr& value, const Expr& position) {
  if (check.allowed.empty()) return equal(value, 0);
  Expr refused = boolean(false);
  for (int64_t i = 0; i < std::ssize(check.allowed); ++i) {
    const auto& [low, high] = check.allowed[i];
    const Expr near = to_index(value, {low - 1, high + 1});
    refused =
        refused | (equal(position % std::ssize(check.allowed), i) & ((near < low) | (near > high)));
  }
  if (!check.exempt) return refused;
  return refused & ~equal(cast(value, DataType::I64), literal(DataType::I64, {*check.exempt}));
}

Expr count_in(TensorId count) { return load(count, DataType::I32, {}); }

/// An i32 scalar: 1 if a live element is refused, else 0.
Value find_refused(Lowering& op, const Check& check) {
  // As it is stored, with any axis of samples.
  const TensorSlot slot = op.slot(check.values);
  const Value values{check.values.id, slot.type, slot.shape};
  const auto refused_at = [&](const Expr& position) {
    const Indices at = unflatten(position, values.shape);
    Expr refused = is_refused(check, values(at), position);
    if (slot.count) refused = refused & (cast(at[0], DataType::I32) < count_in(*slot.count));
    return cast(refused, DataType::I32);
  };
  const auto any = [&](const Extent& count, const auto& term) {
    return op.reduce_up_to(Op::Max, index(count), term);
  };
  const Extent size = values.size();
  if (size.present() <= 4 * kElementsInPart)
    return op.map(DataType::I32, {}, [&](const Indices&) { return any(size, refused_at); });
  const Value parts =
      op.map(DataType::I32, {ceil_div(size, kElementsInPart)}, [&](const Indices& at) {
        return any(kElementsInPart, [&](const Expr& i) {
          return refused_at(min(at[0] * kElementsInPart + i, size - 1));
        });
      });
  return op.map(DataType::I32, {}, [&](const Indices&) {
    return any(parts.size(), [&](const Expr& part) { return parts({part}); });
  });
}

/// Whether what the node gives is used in this run.
Expr takes_effect(const Program& program, const NodeCheck& node) {
  const Expr does = (node.condition ? node.condition->scalar() : boolean(true)) &
                    has_elements(node.check.values.shape);
  for (const TensorId result : node.results) {
    if (const auto count = program.tensors[result].count) return does & (count_in(*count) > 0);
  }
  return does;
}

}  // namespace

std::optional<std::pair<Value, Status>> add_status_word(Surroundings& around, HostValues& host,
                                                        const std::vector<NodeCheck>& checks) {
  if (checks.empty()) return std::nullopt;
  Program& program = around.program();
  const std::vector<bool> is_needed = find_needed(program);
  const auto is_computed = [&](TensorId id) {
    return is_needed[id] && program.tensors[id].role != Role::Input;
  };
  Intervals intervals(program);
  const Node no_node;
  std::vector<std::pair<const NodeCheck*, Value>> open;
  for (const NodeCheck& node : checks) {
    const TensorId values = node.check.values.id;
    const bool matters = std::ranges::any_of(node.results, is_computed);
    // What the host computes may decide a shape, without being needed on the device.
    if ((!matters && host.needs_run(values)) || element_count(program.tensors[values].shape) == 0 ||
        always_passes(node.check, intervals.of(values)))
      continue;
    Lowering op(around, no_node, node.fault.nodes[0], {});
    const Value refused = find_refused(op, node.check);
    const std::optional<Tensor> known = host.without_fixing_sizes(refused.id);
    if (known ? to_integers(*known)[0] != 0 : matters) open.emplace_back(&node, refused);
  }
  if (open.empty()) return std::nullopt;

  std::optional<Value> word;
  Status status;
  for (const auto& entry : open) {
    const NodeCheck& node = *entry.first;
    const Expr own =
        select(takes_effect(program, node), entry.second.scalar() * (open.size() - status.size()),
               number(DataType::I32, 0));
    word = Lowering(around, no_node, node.fault.nodes[0], {})
               .map(DataType::I32, {},
                    [&](const Indices&) { return word ? max(word->scalar(), own) : own; });
    status.push_back(node.fault);
  }
  return std::pair(*word, std::move(status));
}

}  // namespace ocellus
