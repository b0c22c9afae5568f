#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_set>

#include "graph/planner/inspect/parts.h"
#include "graph/planner/inspect/verifier.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

const TensorSlot& existing_slot(const Program& program, TensorId id) {
  ensure(id >= 0 && id < std::ssize(program.tensors), "there is no tensor t{}", id);
  return program.tensors[id];
}

void check_scalar_count(const Program& program, TensorId id) {
  const TensorSlot& count = existing_slot(program, id);
  ensure(count.type == DataType::I32 && count.shape.empty(), "its count t{} is no i32 scalar", id);
}

/// Whether the strides are those of some order of the axes, or with `is_row_major` of their own.
bool is_dense(const TensorSlot& slot, bool is_row_major) {
  const Shape shape = present(slot.shape);
  const Shape strides = present(slot.strides);
  if (element_count(shape) == 0) return true;
  std::vector<size_t> axes(shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (!is_row_major) std::ranges::sort(axes, {}, [&](size_t axis) { return strides[axis]; });
  int64_t next = 1;
  for (const size_t axis : axes) {
    if (shape[axis] > 1 && strides[axis] != next) return false;
    next *= shape[axis];
  }
  return true;
}

void check_slot(const Program& program, const TensorSlot& slot) {
  ensure(
      slot.strides.size() == slot.shape.size() && is_dense(slot, slot.role != Role::Intermediate),
      "strides {} are no layout for it, of shape {}", to_string(slot.strides),
      to_string(slot.shape));
  if (slot.data) {
    ensure(slot.role == Role::Constant, "it has data, but is no constant");
    ensure(slot.data->type() == slot.type && slot.data->shape() == present(slot.shape),
           "it is {} {}, but its data is {} {}", name_of(slot.type), to_string(slot.shape),
           name_of(slot.data->type()), to_string(slot.data->shape()));
  }
  if (slot.count) {
    ensure(!slot.shape.empty(), "it has a count, but no rows");
    check_scalar_count(program, *slot.count);
  }
}

void check_ports(const Program& program, const std::vector<TensorId>& ports, Role role,
                 std::string_view what) {
  std::unordered_set<TensorId> seen;
  for (const TensorId id : ports) {
    ensure(existing_slot(program, id).role == role, "t{} is listed as an {}, but has another role",
           id, what);
    ensure(seen.insert(id).second, "t{} is listed twice as an {}", id, what);
  }
}

size_t operand_count(const ExprNode& node) {
  if (node.op == Op::Load) return node.operands.size();
  if (node.op == Op::Sum) return node.coefficients.size();
  if (node.op == Op::Select) return 3;
  if (node.op == Op::Reduce || node.op >= Op::Add) return 2;
  return node.op >= Op::Cast ? 1 : 0;
}

bool have_one_type(const ExprNode& a, const ExprNode& b) {
  return a.type == b.type && a.is_index == b.is_index;
}

bool is_well_typed(const Expr& node) {
  const auto is_index = [](const Expr& x) { return x->is_index; };
  if (node->type == DataType::F16 || (node->is_index && node->type != DataType::I64)) return false;
  if (node->operands.size() != operand_count(*node)) return false;
  switch (node->op) {
    case Op::Literal:
    case Op::Accumulator:
    case Op::Cast: return true;
    case Op::ToIndex: return node->is_index;
    case Op::Load: return std::ranges::all_of(node->operands, is_index);
    case Op::Variable:
    case Op::Size:
    case Op::Sum:
    case Op::FloorDiv:
    case Op::Mod: return node->is_index && std::ranges::all_of(node->operands, is_index);
    case Op::Reduce: return node.operand(0)->type == node->type && node.operand(1)->is_index;
    case Op::Select:
      return node.operand(0)->type == DataType::Bool && have_one_type(*node, *node.operand(1)) &&
             have_one_type(*node, *node.operand(2));
    default:
      return have_one_type(*node.operand(0), *node->operands.back()) &&
             (is_comparison(node->op) ? node->type == DataType::Bool
                                      : have_one_type(*node, *node.operand(0)));
  }
}

/// The nodes that stand for variable `id` where it is free in `root`.
void find_occurrences(const Expr& root, int id, std::unordered_set<Expr, Expr::Hasher>& seen,
                      std::vector<Expr>& found) {
  if (!root->depends_on(id) || !seen.insert(root).second) return;
  if (root->op == Op::Variable) found.push_back(root);
  for (const Expr& operand : root->operands) find_occurrences(operand, id, seen, found);
}

class FormChecker {
 public:
  FormChecker(const Program& program, const Primitive& primitive, IndexSearch& search)
      : program_(program),
        primitive_(primitive),
        output_(existing_slot(program, primitive.output)),
        search_(search) {}

  void check() {
    ensure(output_.role != Role::Constant, "it writes the constant t{}", primitive_.output);
    std::visit([&](const auto& kind) { check_kind(kind); }, primitive_.kind);
    if (primitive_.live) check_scalar_count(program_, primitive_.live->count);
    if (const auto& watch = primitive_.watch) {
      const TensorSlot& flags = existing_slot(program_, watch->flags);
      ensure(flags.type == DataType::I32 && watch->number > 0 &&
                 watch->number < element_count(present(flags.shape)),
             "t{} has no flag {}", watch->flags, watch->number);
      if (watch->count) check_scalar_count(program_, *watch->count);
    }
    const std::vector<PrimitivePart> parts = parts_of(program_, primitive_);
    for (const PrimitivePart& part : parts) ensure(bool(part.root), "it has no {}", part.name);
    if (element_count(present(primitive_.extents)) == 0) return;
    for (const PrimitivePart& part : parts)
      ensure_at([&] { return "its " + part.name; }, [&] { check_part(part); });
  }

 private:
  void check_extents(const Extents& expected) const {
    ensure(present(primitive_.extents) == present(expected), "its extents are {}, and not {}",
           to_string(primitive_.extents), to_string(expected));
  }

  /// A Special addresses its tensors by itself, as row-major.
  void check_special(std::optional<DataType> type, std::optional<int64_t> elements) const {
    ensure(primitive_.is_special(), "it has a value, which its kind would ignore");
    check_extents(output_.shape);
    ensure(is_dense(output_, true), "its output is not row-major");
    ensure(output_.type == type.value_or(output_.type), "its output is {}", name_of(output_.type));
    const int64_t size = element_count(present(output_.shape));
    ensure(size == elements.value_or(size), "its output has {} elements, and not {}", size,
           elements.value_or(size));
  }

  void check_kind(const Map& /*map*/) const {
    ensure(std::ssize(primitive_.extents) <= kFirstBoundVariable, "it has too many axes");
  }

  void check_kind(const Contraction& own) const {
    check_extents(own.extents());
    for (const Window& window : {own.rows, own.columns}) {
      ensure(window.taps > 0 && window.stride > 0 && window.dilation > 0,
             "a window has {} taps, a stride of {} and a dilation of {}", window.taps,
             window.stride, window.dilation);
    }
    ensure(own.input && own.weight, "it lacks an operand");
    ensure(is_float(own.input->type) == is_float(own.weight->type) &&
               size_of(own.input->type) == size_of(own.weight->type) &&
               size_of(own.input->type) <= 4,
           "it multiplies {} by {}", name_of(own.input->type), name_of(own.weight->type));
  }

  void check_kind(const Attention& own) const { check_extents(own.extents()); }

  void check_kind(const PyramidLevel& own) const {
    const TensorSlot& source = existing_slot(program_, own.source);
    check_special(source.type, std::nullopt);
    ensure(source.shape.size() == output_.shape.size() && is_dense(source, true),
           "its source t{} has another rank, or is not row-major", own.source);
  }

  void check_kind(const CustomCall& own) const {
    check_special({}, {});
    for (const TensorId id : own.inputs)
      ensure(is_dense(existing_slot(program_, id), true), "its input t{} is not row-major", id);
  }

  void check_kind(const Recurrence& /*recurrence*/) const { check_special({}, {}); }

  void check_kind(const Selection& own) const {
    // In plain integers, as arithmetic on extents may record guards.
    const Selection fixed{.candidates = own.candidates.present(),
                          .capacity = own.capacity.present(),
                          .finds_owners = own.finds_owners};
    check_special(DataType::I32, own.lists.present() * fixed.size().present());
  }

  void check_kind(const Sort& own) const {
    check_special(DataType::I32, own.lists.present() * own.keep.present());
    ensure(own.keep.present() <= own.length.present(), "it keeps {} of {}", own.keep, own.length);
  }

  void check_part(const PrimitivePart& part) {
    const Expr& root = part.root;
    ensure(part.use != PrimitivePart::Use::Index || root->is_index, "it is no index");
    ensure(root->type == part.type.value_or(root->type), "it is {}, and not {}",
           name_of(root->type), name_of(part.type.value_or(root->type)));
    Variables unbound = root->free;
    for (const ScopedVariable& each : part.scope) unbound &= ~bit(each.id);
    ensure(unbound == 0, "variable {} is not bound", std::countr_zero(unbound));

    // Operands come first, so what is searched for a node's range has been found well typed.
    for (const Expr& node : nodes_of({root})) {
      ensure(is_well_typed(node), "an operation's operands are of the wrong type or number");
      ensure(node->sizes == nullptr || node->sizes == program_.sizes.get(),
             "it has a run-time size of another program");
      if (node->op == Op::Accumulator)
        ensure(part.accumulator == node->type, "there is no accumulator of {}",
               name_of(node->type));
      if (node->op == Op::Load) check_access(node);
      if (node->op == Op::Reduce) check_reduction(node);
    }
    for (const ScopedVariable& each : part.scope) check_variable(root, each.id, each.count);
  }

  void check_access(const Expr& access) {
    const TensorSlot& slot = existing_slot(program_, access->id);
    ensure(access->type == value_type(slot.type), "t{} is {}, but is loaded as {}", access->id,
           name_of(slot.type), name_of(access->type));
    ensure(access->operands.size() == slot.shape.size(), "t{} has rank {}, but gets {} indices",
           access->id, slot.shape.size(), access->operands.size());
    for (size_t axis = 0; axis < slot.shape.size(); ++axis) {
      const int64_t extent = slot.shape[axis].present();
      const auto outside = search_.find_outside(access.operand(axis), {0, extent - 1});
      ensure(!outside, "an index reaches {} on axis {} of t{}, whose extent is {}",
             outside.value_or(0), axis, access->id, extent);
    }
  }

  void check_reduction(const Expr& reduction) {
    const int id = reduction->id;
    const Expr& body = reduction.operand(0);
    ensure(id >= kFirstBoundVariable && id < kVariableCount, "a reduction binds variable {}", id);
    ensure((body->bound & body->free & bit(id)) == 0, "two nested reductions bind variable {}", id);
    check_variable(body, id, reduction.operand(1));
  }

  /// Indices were simplified by the range that each occurrence claims, so it must be a true one.
  void check_variable(const Expr& root, int id, const Expr& count) {
    std::unordered_set<Expr, Expr::Hasher> seen;
    std::vector<Expr> occurrences;
    find_occurrences(root, id, seen, occurrences);
    for (const Expr& each : occurrences) {
      const int64_t claimed = extent_of_variable(each).present();
      const auto more = search_.find_outside(count, {INT64_MIN, claimed});
      ensure(!more, "variable {} claims an extent of {}, but takes {} values", id, claimed,
             more.value_or(0));
    }
  }

  const Program& program_;
  const Primitive& primitive_;
  const TensorSlot& output_;
  IndexSearch& search_;
};

}  // namespace

void check_form(const Program& program, IndexSearch& search) {
  for (size_t id = 0; id < program.tensors.size(); ++id) {
    ensure_at([&] { return fmt::format("t{}", id); },
              [&] { check_slot(program, program.tensors[id]); });
  }
  check_ports(program, program.inputs, Role::Input, "input");
  check_ports(program, program.outputs, Role::Output, "output");
  for (size_t position = 0; position < program.primitives.size(); ++position) {
    ensure_at([&] { return describe_primitive(program, position); },
              [&] { FormChecker(program, program.primitives[position], search).check(); });
  }
}

}  // namespace ocellus
