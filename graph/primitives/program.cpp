#include "graph/primitives/program.h"

#include <algorithm>
#include <iterator>

#include "graph/primitives/rewrite.h"

namespace ocellus {

void Recurrence::transform_expressions(const std::function<Expr(const Expr&)>& change) {
  steps = change(steps);
  for (std::vector<Phase>* phases : {&start, &step}) {
    for (Phase& phase : *phases) {
      phase.value = change(phase.value);
      if (phase.count) phase.count = change(phase.count);
      for (Expr& position : phase.store) position = change(position);
    }
  }
}

std::vector<Expr> Primitive::factors() const {
  if (const Contraction* product = contraction()) return {product->input, product->weight};
  if (const Attention* own = attention()) return {own->query, own->key, own->value};
  return {};
}

std::vector<Expr> Primitive::expressions() const {
  if (const auto* recurrence = std::get_if<Recurrence>(&kind)) {
    std::vector<Expr> all;
    Recurrence(*recurrence).transform_expressions([&](const Expr& root) {
      return all.emplace_back(root);
    });
    return all;
  }
  if (const Contraction* product = contraction()) {
    std::vector<Expr> all = {product->input, product->weight, value};
    if (const auto& types = product->quantised)
      all.insert(all.end(), {types->input_zero, types->weight_zero});
    if (product->padding) all.push_back(product->padding);
    return all;
  }
  if (const Attention* own = attention())
    return {own->query, own->key, own->score, own->value, value};
  if (const auto* selection = std::get_if<Selection>(&kind)) {
    const auto& [top, left, bottom, right] = selection->box;
    std::vector<Expr> all = {
        selection->score, top, left, bottom, right, selection->limit, selection->overlap_threshold,
        selection->kind};
    if (selection->covariance) all.push_back(selection->covariance);
    return all;
  }
  if (const auto* sort = std::get_if<Sort>(&kind)) return {sort->precedes};
  if (is_special()) return {};
  return {value};
}

void Primitive::transform_expressions(const std::function<Expr(const Expr&)>& change) {
  if (auto* product = std::get_if<Contraction>(&kind)) {
    product->input = change(product->input);
    product->weight = change(product->weight);
    if (auto& types = product->quantised) {
      for (Expr* zero : {&types->input_zero, &types->weight_zero}) *zero = change(*zero);
    }
    if (product->padding) product->padding = change(product->padding);
  }
  if (auto* own = std::get_if<Attention>(&kind)) {
    for (Expr* part : {&own->query, &own->key, &own->score, &own->value}) *part = change(*part);
  }
  if (auto* recurrence = std::get_if<Recurrence>(&kind)) recurrence->transform_expressions(change);
  if (auto* selection = std::get_if<Selection>(&kind)) {
    for (Expr* part :
         {&selection->score, &selection->limit, &selection->overlap_threshold, &selection->kind})
      *part = change(*part);
    for (Expr& end : selection->box) end = change(end);
    if (selection->covariance) selection->covariance = change(selection->covariance);
  }
  if (auto* sort = std::get_if<Sort>(&kind)) sort->precedes = change(sort->precedes);
  if (value) value = change(value);
}

std::vector<TensorId> Primitive::reads() const {
  if (const auto* level = std::get_if<PyramidLevel>(&kind)) return {level->source};
  std::vector<TensorId> tensors;
  const auto add = [&](TensorId id) {
    if (std::ranges::count(tensors, id) == 0) tensors.push_back(id);
  };
  for (const Expr& node : nodes_of(expressions())) {
    if (node->op == Op::Load) add(node->id);
  }
  if (is_special()) std::erase(tensors, output);
  if (const CustomCall* call = custom_call()) std::ranges::for_each(call->inputs, add);
  if (live) add(live->count);
  if (watch) add(watch->flags);
  if (watch && watch->count) add(*watch->count);
  return tensors;
}

void Primitive::redirect(TensorId from, TensorId to,
                         const std::function<Expr(const Indices&)>& element) {
  if (auto* level = std::get_if<PyramidLevel>(&kind); level != nullptr && level->source == from) {
    level->source = to;
  }
  if (auto* call = std::get_if<CustomCall>(&kind)) std::ranges::replace(call->inputs, from, to);
  transform_expressions([&](const Expr& root) { return replace_loads(root, from, element); });
}

bool Primitive::has_run_time_sizes() const {
  const auto has_sizes = [](const Expr& root) { return root->sizes != nullptr; };
  return !is_fixed(extents) || std::ranges::any_of(store, has_sizes) ||
         std::ranges::any_of(expressions(), has_sizes) ||
         (custom_call() != nullptr && !is_fixed(custom_call()->numbers));
}

void Primitive::fix_sizes() {
  const auto fix = [](auto&... each) { ((each = each.pin()), ...); };
  extents = pin(extents);
  for (Expr& position : store) position = with_fixed_sizes(position);
  if (live) live->row = with_fixed_sizes(live->row);
  transform_expressions(with_fixed_sizes);
  if (auto* own = std::get_if<Contraction>(&kind)) {
    fix(own->batch, own->groups, own->depth, own->channels);
    for (Window* window : {&own->rows, &own->columns})
      fix(window->input, window->output, window->pad);
  }
  if (auto* own = std::get_if<Attention>(&kind)) fix(own->queries, own->heads, own->keys);
  if (auto* own = std::get_if<Selection>(&kind)) fix(own->lists, own->candidates, own->capacity);
  if (auto* own = std::get_if<CustomCall>(&kind)) own->numbers = pin(own->numbers);
  if (auto* own = std::get_if<Sort>(&kind)) fix(own->lists, own->length, own->keep);
  if (auto* own = std::get_if<Recurrence>(&kind)) {
    fix(own->instances);
    for (std::vector<Phase>* phases : {&own->start, &own->step}) {
      for (Phase& phase : *phases) fix(phase.extent);
    }
  }
}

void Primitive::absorb_nodes(const Primitive& other) {
  std::vector<int> both;
  std::ranges::set_union(nodes, other.nodes, std::back_inserter(both));
  nodes = std::move(both);
}

TensorId Program::add_tensor(DataType type, const Extents& shape, Role role) {
  element_count(shape);  // Checks the limits, for the present sizes.
  const Extents dimensions = as_dimensions(shape);
  if (!is_fixed(dimensions)) {
    // In doubles, which do not wrap.
    Expr count = number(DataType::F64, 1);
    for (const Extent& extent : dimensions) count = count * max(extent, 1);
    sizes->decide(count <= kMaxElements);
  }
  tensors.push_back({type, dimensions, role, std::nullopt, row_major_strides(dimensions)});
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Program::add_constant(const Tensor& data) {
  const TensorId id = add_tensor(data.type(), data.shape(), Role::Constant);
  tensors[id].data = data;
  return id;
}

bool Program::is_constant(const Expr& expr) const {
  return expr->sizes == nullptr && std::ranges::none_of(nodes_of({expr}), [&](const Expr& node) {
           return node->op == Op::Accumulator ||
                  (node->op == Op::Load && tensors[node->id].role != Role::Constant);
         });
}

std::vector<bool> find_needed(const Program& program) {
  std::vector<bool> is_needed(program.tensors.size());
  for (const TensorId id : program.outputs) is_needed[id] = true;
  for (size_t position = program.primitives.size(); position-- > 0;) {
    const Primitive& primitive = program.primitives[position];
    const TensorSlot& output = program.tensors[primitive.output];
    if (!is_needed[primitive.output] || output.role == Role::Input) continue;
    for (const TensorId id : primitive.reads()) is_needed[id] = true;
    if (output.count) is_needed[*output.count] = true;
  }
  return is_needed;
}

Uses::Uses(const Program& program)
    : writers(program.tensors.size()),
      readers(program.tensors.size()),
      is_kept(program.tensors.size()) {
  for (size_t id = 0; id < program.tensors.size(); ++id) {
    const TensorSlot& slot = program.tensors[id];
    if (slot.is_kept) is_kept[id] = true;
    if (slot.count) is_kept[*slot.count] = true;
  }
  for (int position = 0; position < std::ssize(program.primitives); ++position) {
    const Primitive& primitive = program.primitives[position];
    writers[primitive.output].push_back(position);
    for (const TensorId tensor : primitive.reads()) readers[tensor].push_back(position);
  }
}

}  // namespace ocellus
