//   y = quantise(silu(dequantise(x)))    ->    y = table[x]
//
// The interpreter fills the table, so every device also gives just the reference backend's bytes.
#include <algorithm>
#include <unordered_map>

#include "graph/interpreter/evaluate.h"
#include "graph/planner/passes.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

constexpr int64_t kByteValues = 256;
/// So many plain operations take no longer than a lookup.
constexpr int kLookupOperations = 10;

/// For each node that varies: the innermost 8-bit node that it is a function of, or else empty.
using Sources = std::unordered_map<Expr, Expr, Expr::Hasher>;

Sources find_sources(const Program& program, const std::vector<Expr>& nodes) {
  Sources sources;
  for (const Expr& node : nodes) {
    if (!node->varies && node->sizes == nullptr) continue;
    const bool is_function = !node->operands.empty() && node->op != Op::Reduce &&
                             (node->op != Op::Load || program.tensors[node->id].data);
    std::vector<Expr> own;
    for (const Expr& operand : node->operands) {
      if (const auto found = sources.find(operand); found != sources.end())
        own.push_back(found->second);
    }
    const bool has_one =
        is_function && !own.empty() && own[0] && std::ranges::count(own, own[0]) == std::ssize(own);
    sources[node] = has_one ? own[0] : is_byte(node->type) ? node : Expr();
  }
  return sources;
}

bool is_dear(const Expr& function) {
  int operations = 0;
  for (const Expr& node : nodes_of({function})) {
    const bool is_slow = node->op == Op::Div || node->op == Op::Load || node->op == Op::Pow ||
                         (node->op >= Op::Sqrt && node->op <= Op::Atanh);
    operations += is_slow ? kLookupOperations : node->operands.empty() ? 0 : 1;
  }
  return operations > kLookupOperations;
}

/// What to put in the place of `node`, which is a function of `source`.
Expr tabulated(Program& program, const Expr& node, const Expr& source) {
  const Expr byte = variable(0, kByteValues);
  const Expr function = replace(node, source, cast(byte, source->type));
  const auto table_of = [&](const Expr& value) {
    return tabulate(DataType::U8, {kByteValues}, cast(value, DataType::U8), constants_of(program));
  };
  const Tensor table = table_of(function);
  if (identical(table, table_of(byte))) return cast(source, node->type);
  if (!is_dear(function)) return node;
  const Expr place = to_index(cast(source, DataType::U8), {0, kByteValues - 1});
  return cast(load(program.add_constant(table), DataType::U8, {place}), node->type);
}

Expr with_tables(Program& program, const Expr& value) {
  const std::vector<Expr> nodes = nodes_of({value});
  const Sources sources = find_sources(program, nodes);
  const auto is_function = [&](const Expr& node) {
    const auto found = sources.find(node);
    return is_byte(node->type) && found != sources.end() && found->second != node;
  };
  if (std::ranges::none_of(nodes, is_function)) return value;
  std::unordered_map<Expr, Expr, Expr::Hasher> done;
  // From the root down, so that each table takes in all that it can.
  const std::function<Expr(const Expr&)> visit = [&](const Expr& node) {
    if (const auto found = done.find(node); found != done.end()) return found->second;
    if (is_function(node)) {
      const Expr& source = sources.at(node);
      return done[node] = replace(tabulated(program, node, source), source, visit(source));
    }
    Indices operands;
    for (const Expr& operand : node->operands) operands.push_back(visit(operand));
    return done[node] = operands == node->operands ? node : rebuild(node, operands);
  };
  return visit(value);
}

}  // namespace

void tabulate_byte_functions(Program& program) {
  for (Primitive& primitive : program.primitives) {
    if (!primitive.is_special()) primitive.value = with_tables(program, primitive.value);
  }
  remove_dead_code(program);
}

}  // namespace ocellus
