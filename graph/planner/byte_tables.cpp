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

/// A byte, or a float that has been rounded to one of at most 256 whole numbers. That is what is
/// left of a quantisation where its reader has been fused with it.
bool has_byte_values(const Expr& node) {
  const std::optional<Range> range = node->op == Op::Rint ? whole_range(node) : std::nullopt;
  return is_byte(node->type) || (range && range->high - range->low < kByteValues);
}

double zero_point_of(const Expr& rounded) {
  return static_cast<double>(-whole_range(rounded).value().low);
}

/// A u8 that stands for the value of such a node.
Expr encode(const Expr& node) {
  return cast(is_byte(node->type) ? node : node + zero_point_of(node), DataType::U8);
}

Expr decode(const Expr& code, const Expr& node) {
  const Expr converted = cast(code, node->type);
  return is_byte(node->type) ? converted : converted - zero_point_of(node);
}

/// For each node that varies: the innermost such node that it is a function of, or else empty.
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
    sources[node] = has_one ? own[0] : has_byte_values(node) ? node : Expr();
  }
  return sources;
}

bool is_expensive(const Expr& function) {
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
  const Expr function = replace(encode(node), source, decode(byte, source));
  const auto table_of = [&](const Expr& value) {
    return tabulate(DataType::U8, {kByteValues}, cast(value, DataType::U8), constants_of(program));
  };
  const Tensor table = table_of(function);
  if (identical(table, table_of(byte))) return decode(encode(source), node);
  if (!is_expensive(function)) return node;
  const Expr place = to_index(encode(source), {0, kByteValues - 1});
  return decode(load(program.add_constant(table), DataType::U8, {place}), node);
}

Expr with_tables(Program& program, const Expr& value) {
  const std::vector<Expr> nodes = nodes_of({value});
  const Sources sources = find_sources(program, nodes);
  const auto is_function = [&](const Expr& node) {
    const auto found = sources.find(node);
    return has_byte_values(node) && found != sources.end() && found->second != node;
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
