#include "graph/planner/inspect/program_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "graph/base/text.h"
#include "graph/planner/inspect/parts.h"
#include "graph/planner/inspect/verifier.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// From Op::Neg on. A sign is written between its operands, and a word as a function.
constexpr std::array<std::string_view, 41> kOpNames = {
    "neg",   "abs",  "not",   "floor", "ceil",  "rint",  "round_half", "sqrt", "exp",
    "expm1", "log",  "log1p", "erf",   "sin",   "cos",   "tan",        "asin", "acos",
    "atan",  "sinh", "cosh",  "tanh",  "asinh", "acosh", "atanh",      "+",    "-",
    "*",     "/",    "%",     "pow",   "min",   "max",   "&",          "|",    "^",
    "<<",    ">>",   "<",     "<=",    "=="};
static_assert(kOpNames.size() == static_cast<size_t>(Op::Equal) - static_cast<size_t>(Op::Neg) + 1);

std::string_view name_of_op(Op op) {
  return kOpNames[static_cast<size_t>(op) - static_cast<size_t>(Op::Neg)];
}

/// Writes one expression. A node that is used twice gets a name, or the text could be exponential.
class ExprPrinter {
 public:
  /// The sizes that it meets are added to `sizes`.
  ExprPrinter(const std::vector<ScopedVariable>& scope, std::map<int, Expr>& sizes)
      : scope_(scope), sizes_(sizes) {}

  std::string print(const Expr& root) {
    const std::vector<Expr> nodes = nodes_of({root});
    std::unordered_map<Expr, int, Expr::Hasher> uses;
    for (const Expr& node : nodes) {
      for (const Expr& operand : node->operands) ++uses[operand];
    }
    std::string definitions;
    int named = 0;
    for (const Expr& node : nodes) {
      Text text = write(node);
      if (uses[node] > 1 && text.plain.size() > kLongestRepeated) {
        const std::string name = fmt::format("e{}", named++);
        definitions += fmt::format("\n        where {} = {}", name, text.plain);
        text = {name};
      }
      texts_[node] = std::move(text);
    }
    return texts_[root].plain + definitions;
  }

 private:
  static constexpr size_t kLongestRepeated = 16;

  struct Text {
    std::string plain;
    bool is_infix = false;
  };

  std::string inner(const Expr& node) const {
    const Text& text = texts_.at(node);
    return text.is_infix ? "(" + text.plain + ")" : text.plain;
  }

  std::string arguments(const Expr& node) const {
    std::vector<std::string> each;
    for (const Expr& operand : node->operands) each.push_back(texts_.at(operand).plain);
    return join(each);
  }

  std::string variable_name(int id) const {
    const auto found = std::ranges::find(scope_, id, &ScopedVariable::id);
    return found != scope_.end() ? found->name : fmt::format("r{}", id);
  }

  std::string sum(const Expr& node) const {
    std::string text;
    const auto add = [&](int64_t coefficient, const std::string& term) {
      text += coefficient >= 0 ? (text.empty() ? "" : " + ") : (text.empty() ? "-" : " - ");
      if (term.empty() || std::abs(coefficient) != 1)
        text += fmt::format("{}{}", std::abs(coefficient), term.empty() ? "" : " * ");
      text += term;
    };
    for (size_t i = 0; i < node->operands.size(); ++i)
      add(node->coefficients[i], inner(node.operand(i)));
    if (node->integer != 0) add(node->integer, "");
    return text;
  }

  static std::string literal_text(const Expr& node) {
    if (node->is_index) return std::to_string(node->integer);
    if (node->type == DataType::Bool) return node->integer != 0 ? "true" : "false";
    if (node->type == DataType::F32) return fmt::format("{}f32", static_cast<float>(node->real));
    if (node->type == DataType::F64) return fmt::format("{}f64", node->real);
    if (node->type == DataType::U64)
      return fmt::format("{}u64", static_cast<std::uint64_t>(node->integer));
    return fmt::format("{}{}", node->integer, name_of(node->type));
  }

  Text write(const Expr& node) {
    switch (node->op) {
      case Op::Literal: return {literal_text(node)};
      case Op::Variable: return {variable_name(node->id)};
      case Op::Size: sizes_[node->id] = node; return {fmt::format("s{}", node->id)};
      case Op::Load: return {fmt::format("t{}[{}]", node->id, arguments(node))};
      case Op::Accumulator: return {"accumulator"};
      case Op::Reduce:
        return {fmt::format("reduce({}, {} < {}, {})", name_of_op(node->fold),
                            variable_name(node->id), inner(node.operand(1)),
                            texts_.at(node.operand(0)).plain)};
      case Op::Select: return {fmt::format("select({})", arguments(node))};
      case Op::Cast: return {fmt::format("{}({})", name_of(node->type), arguments(node))};
      case Op::Sum: return {sum(node), true};
      case Op::FloorDiv:
      case Op::Mod:
        return {fmt::format("{} {} {}", inner(node.operand(0)), node->op == Op::Mod ? '%' : '/',
                            node->integer),
                true};
      case Op::ToIndex:
        return {fmt::format("to_index({}, {}, {})", arguments(node), node->range.low,
                            node->range.high)};
      default: break;
    }
    const std::string_view name = name_of_op(node->op);
    if (name[0] >= 'a' && name[0] <= 'z') return {fmt::format("{}({})", name, arguments(node))};
    return {fmt::format("{} {} {}", inner(node.operand(0)), name, inner(node.operand(1))), true};
  }

  const std::vector<ScopedVariable>& scope_;
  std::map<int, Expr>& sizes_;
  std::unordered_map<Expr, Text, Expr::Hasher> texts_;
};

class ProgramPrinter {
 public:
  explicit ProgramPrinter(const Program& program)
      : program_(program), used_(program.inputs.begin(), program.inputs.end()) {
    used_.insert(program.outputs.begin(), program.outputs.end());
  }

  std::string print() && {
    std::string primitives;
    for (size_t position = 0; position < program_.primitives.size(); ++position)
      primitives += "\n" + primitive_text(position);
    std::string tensors;
    for (const TensorId id : used_) {
      if (exists(id)) tensors += tensor_text(id);
    }
    return sizes_text() + tensors + primitives;
  }

 private:
  /// A program is dumped before it is verified, so it may name any tensor.
  bool exists(TensorId id) const { return id >= 0 && id < std::ssize(program_.tensors); }

  std::string text_of(const Expr& root, const std::vector<ScopedVariable>& scope = {}) {
    return root ? ExprPrinter(scope, sizes_).print(root) : "missing";
  }

  std::string text_of(const Extents& extents) {
    std::vector<std::string> each;
    for (const Extent& extent : extents) each.push_back(text_of(index(extent)));
    return "[" + join(each) + "]";
  }

  std::string sizes_text() {
    std::string text;
    // From the last, since a definition may bring in earlier sizes.
    for (auto each = sizes_.rbegin(); each != sizes_.rend(); ++each) {
      const auto [id, size] = *each;
      const Expr& definition = size->sizes->definition(id);
      text.insert(0, fmt::format("s{} = {}, now {}\n", id,
                                 definition ? text_of(definition) : size->sizes->argument_name(id),
                                 Extent(size)));
    }
    return text;
  }

  std::string tensor_text(TensorId id) {
    constexpr std::array kRoles = {"input", "output", "constant", "intermediate"};
    const TensorSlot& slot = program_.tensors[id];
    std::string text = fmt::format("t{}: {} {} {}", id, kRoles[static_cast<size_t>(slot.role)],
                                   name_of(slot.type), text_of(slot.shape));
    if (present(slot.strides) != row_major_strides(present(slot.shape)))
      text += ", strides " + text_of(slot.strides);
    if (slot.count) text += fmt::format(", live rows t{}", *slot.count);
    if (slot.data && slot.data->size() <= kMostShownElements)
      text += fmt::format(" = {{{:g}}}", fmt::join(to_doubles(*slot.data), ", "));
    return text + "\n";
  }

  std::string settings_text(const Primitive& primitive) {
    std::string text;
    if (const Contraction* contraction = primitive.contraction()) {
      for (const Window* each : {&contraction->rows, &contraction->columns}) {
        text += fmt::format("    {}: {} taps, stride {}, dilation {}, pad {}\n",
                            each == &contraction->rows ? "rows" : "columns", each->taps,
                            each->stride, each->dilation, text_of(index(each->pad)));
      }
    }
    if (const auto* level = std::get_if<PyramidLevel>(&primitive.kind))
      text += fmt::format("    source: t{}\n", level->source);
    if (primitive.takes_halves()) text += "    its operands may be rounded to f16\n";
    if (primitive.live) text += fmt::format("    skips rows from t{} on\n", primitive.live->count);
    if (primitive.watch) {
      text += fmt::format("    sets t{}[{}] if f16 overflows\n", primitive.watch->flags,
                          primitive.watch->number);
    }
    return text;
  }

  std::string primitive_text(size_t position) {
    const Primitive& primitive = program_.primitives[position];
    std::string text = fmt::format("{} writes t{}\n{}", describe_primitive(program_, position),
                                   primitive.output, settings_text(primitive));
    if (!exists(primitive.output)) return text;
    used_.insert(primitive.output);
    std::string last_scope;
    bool is_whole = true;
    for (const PrimitivePart& part : parts_of(program_, primitive)) {
      std::vector<std::string> ranges;
      for (const ScopedVariable& each : part.scope)
        ranges.push_back(fmt::format("{} < {}", each.name, text_of(each.count, part.scope)));
      if (const std::string scope = join(ranges); std::exchange(last_scope, scope) != scope)
        text += scope.empty() ? "    once\n" : fmt::format("    for {}\n", scope);
      text += fmt::format("      {} = {}\n", part.name, text_of(part.root, part.scope));
      is_whole = is_whole && part.root;
    }
    if (is_whole) std::ranges::copy(primitive.reads(), std::inserter(used_, used_.end()));
    return text;
  }

  static constexpr size_t kMostShownElements = 8;

  const Program& program_;
  std::set<TensorId> used_;
  std::map<int, Expr> sizes_;
};

}  // namespace

std::string to_text(const Program& program) { return ProgramPrinter(program).print(); }

std::string to_text(const Plan& plan) {
  std::string text = to_text(plan.program) + "\n";
  for (size_t launch = 0; launch < plan.launches.size(); ++launch) {
    const auto [first, end] = plan.launches[launch];
    text += fmt::format("launch {}: primitives {} to {}\n", launch, first, end - 1);
  }
  const std::vector<Lifetime> lifetimes = find_lifetimes(plan.program, plan.launches);
  for (size_t id = 0; id < lifetimes.size(); ++id) {
    const auto [bytes, first, last] = lifetimes[id];
    if (bytes == 0) continue;
    const auto [buffer, offset] = plan.pool.placements[id];
    text += fmt::format("t{}: {} bytes at {} of buffer {}, in launches {} to {}\n", id, bytes,
                        offset, buffer, first, last);
  }
  return text;
}

}  // namespace ocellus
