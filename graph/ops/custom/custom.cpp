// A user's kernel or function is one CustomCall. A primitive writes one tensor, so several outputs
// lie one after another in one that has the widest of their types. Those of that type are views of
// it, and each other one is copied out by a further call.
#include "graph/ops/custom/custom.h"

#include <algorithm>

#include "graph/ops/custom/shape_match.h"
#include "graph/primitives/call_site.h"

namespace ocellus {
namespace {

class CallWriter {
 public:
  CallWriter(Lowering& op, std::shared_ptr<const CustomOperator> custom)
      : site{op.node.describe(), std::move(custom)}, op_(op) {}

  /// `form` lies in `whole`, from the element `offset` of that on.
  void add_input(const std::string& name, const Value& form, const Value& whole,
                 const Extent& offset = 0) {
    site.inputs.push_back(place(name, form, whole, offset));
    if (form.size() == 0) return;
    site.inputs.back().input = call_.inputs.size();
    call_.inputs.push_back(whole.id);
  }

  void add_output(const std::string& name, const Value& form, const Value& whole,
                  const Extent& offset = 0) {
    site.outputs.push_back(place(name, form, whole, offset));
  }

  void add_size(const std::string& name, const Extent& size) {
    site.sizes[name] = call_.numbers.size();
    call_.numbers.push_back(size);
  }

  void finish(const Value& whole, const Extent& items) && {
    call_.numbers[kCallItems] = items;
    site.count_input = call_.inputs.size();
    call_.site = std::make_shared<const CallSite>(std::move(site));
    op_.add({std::move(call_), whole.id, whole.shape, variables_for(whole.shape)});
  }

  CallSite site;

 private:
  CallTensor place(const std::string& name, const Value& form, const Value& whole,
                   const Extent& offset) {
    CallTensor tensor{.name = name,
                      .type = value_type(form.type),
                      .stands_for_halves = form.type == DataType::F16,
                      .unit_bytes = static_cast<int64_t>(size_of(value_type(whole.type))),
                      .first_number = call_.numbers.size(),
                      .rank = form.shape.size()};
    call_.numbers.insert(call_.numbers.end(), {offset, 0});
    call_.numbers.insert(call_.numbers.end(), form.shape.begin(), form.shape.end());
    return tensor;
  }

  Lowering& op_;
  CustomCall call_{.numbers = {1, 1}};
};

/// An input that is left out has no elements. One that is stored as f16 is widened.
Value input_of_call(Lowering& op, int position) {
  if (!op.has_input(position)) return {.shape = {0}};
  const Value x = op.input(position);
  return op.slot(x).type == value_type(x.type) ? x : op.map(x.type, x.shape, x);
}

Value part_of_results(Lowering& op, const Value& whole, const Value& form, const Extent& offset) {
  if (value_type(form.type) == whole.type) {
    return op.map(form.type, form.shape,
                  [&](const Indices& at) { return whole({flatten(at, form.shape) + offset}); });
  }
  CallWriter copy(op, std::make_shared<const CustomOperator>(CustomOperator{
                          .kernel = "y[item] = x[item];",
                          .function = [](const std::vector<Tensor>& inputs,
                                         const AttributeValues&) { return inputs; }}));
  const Value part = op.declare(form.type, form.shape);
  copy.add_input("x", form, whole, offset);
  copy.add_output("y", part, part);
  std::move(copy).finish(part, part.size());
  return part;
}

void lower_custom(Lowering& op, const ShapeRule& rule) {
  const Definition& definition = *op.node.definition;
  const ShapeMatch match(rule, definition.attributes, op);
  CallWriter call(op, definition.custom);
  call.site.attributes = definition.attributes;
  for (const auto& [name, type] : match.types) call.site.types[name] = value_type(type);
  for (const auto& [name, size] : match.sizes) call.add_size(name, size);
  for (int i = 0; i < std::ssize(rule.inputs); ++i) {
    Value x = input_of_call(op, i);
    // A kernel's code for an input that is left out must still compile.
    if (!op.has_input(i) && match.types.contains(rule.inputs[i].type))
      x.type = match.types.at(rule.inputs[i].type);
    if (!op.has_input(i)) x.type = parse_data_type(rule.inputs[i].type).value_or(x.type);
    call.add_input(rule.inputs[i].name, x, x);
  }

  std::vector<Value> forms;
  Extents offsets = {0};
  for (const TensorRule& output : rule.outputs) {
    forms.push_back(
        {.type = match.type_of(output), .shape = as_dimensions(match.shape_of(output))});
    offsets.push_back(offsets.back() + forms.back().size());
  }
  const Value widest =
      std::ranges::max(forms, {}, [](const Value& form) { return size_of(value_type(form.type)); });
  const Value whole = forms.size() == 1 ? op.declare(widest.type, widest.shape)
                                        : op.declare(value_type(widest.type), {offsets.back()});
  for (size_t i = 0; i < forms.size(); ++i)
    call.add_output(rule.outputs[i].name, forms[i], whole, offsets[i]);
  const Extent items = rule.items ? match.evaluate(*rule.items) : forms[0].size();
  require(definition.custom->kernel.empty() || whole.size() == 0 ||
              (items > 0 && items <= kMaxElements),
          "its kernel would have {} items", items);
  std::move(call).finish(whole, items);
  for (int i = 0; i < std::ssize(forms); ++i) {
    if (op.wants_output(i))
      op.set_output(i,
                    forms.size() == 1 ? whole : part_of_results(op, whole, forms[i], offsets[i]));
  }
}

}  // namespace

Operator custom_entry(const CustomOperator& custom) {
  const ShapeRule rule = read_shape_rule(custom);
  auto least = static_cast<int>(rule.inputs.size());
  while (least > 0 && rule.inputs[least - 1].is_optional) --least;
  return {.inputs = {least, static_cast<int>(rule.inputs.size())},
          .lower = [rule](Lowering& op) { lower_custom(op, rule); },
          .outputs = {1, static_cast<int>(rule.outputs.size())},
          .host_inputs = rule.host_inputs,
          // Like a draw, it takes a run even if its inputs are constants.
          .is_random = true,
          // The user's code never sees a row that stands in for none.
          .emptiness = Emptiness::Refused};
}

}  // namespace ocellus
