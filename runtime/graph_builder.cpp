#include <algorithm>

#include "graph/base/fail.h"
#include "graph/builder/plain_numbers.h"
#include "graph/builder/signs.h"
#include "runtime/builder_access.h"
#include "runtime/custom_operators.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

/// In the narrowest of bool, i64, u64 and f64 that holds them all.
Tensor pack_numbers(const std::vector<PlainNumber>& numbers, const Shape& shape) {
  std::vector<double> reals;
  std::vector<int64_t> bits;
  bool has_real = false;
  bool has_integer = numbers.empty();
  for (const PlainNumber& number : numbers) {
    std::visit(
        [&]<class T>(T value) {
          reals.push_back(static_cast<double>(value));
          if constexpr (std::is_integral_v<T>) bits.push_back(static_cast<int64_t>(value));
          has_real = has_real || std::is_same_v<T, double>;
          has_integer = has_integer || !std::is_same_v<T, bool>;
        },
        number.value);
  }
  const bool has_negative = std::ranges::any_of(reals, [](double x) { return x < 0; });
  const bool has_top_bit = std::ranges::any_of(numbers, [](const PlainNumber& number) {
    const auto* whole = std::get_if<std::uint64_t>(&number.value);
    return whole != nullptr && *whole > INT64_MAX;
  });
  if (has_real || (has_negative && has_top_bit)) return make_tensor(DataType::F64, shape, reals);
  return make_integer_tensor(has_top_bit   ? DataType::U64
                             : has_integer ? DataType::I64
                                           : DataType::Bool,
                             shape, bits);
}

DraftOperands to_draft(const GraphDraft& draft, const GraphOperands& operands) {
  DraftOperands all;
  for (const GraphOperand& each : operands) all.push_back(BuilderAccess::operand(draft, each));
  return all;
}

Names names_of_values(const GraphDraft& draft, const std::vector<GraphValue>& values) {
  Names names;
  for (const GraphValue& value : values) {
    BuilderAccess::draft_of(value);
    names.push_back(BuilderAccess::operand(draft, value).name);
  }
  return names;
}

Tensor elements_of(const DraftOperand& operand) {
  require(operand.elements.has_value(), "a constant is made of a tensor or of numbers");
  return *operand.elements;
}

}  // namespace

GraphValue BuilderAccess::value(const std::shared_ptr<GraphDraft>& draft, const std::string& name) {
  GraphValue value;
  value.draft_ = draft;
  value.name_ = name;
  return value;
}

std::vector<GraphValue> BuilderAccess::values(const std::shared_ptr<GraphDraft>& draft,
                                              const Names& names) {
  std::vector<GraphValue> all;
  for (const std::string& name : names) all.push_back(value(draft, name));
  return all;
}

GraphDraft& BuilderAccess::draft_of(const GraphValue& value) {
  require(value.draft_ != nullptr, "the value is empty: no builder has made it");
  return *value.draft_;
}

DraftOperand BuilderAccess::operand(const GraphDraft& draft, const GraphOperand& operand) {
  const GraphValue& value = operand.value_;
  require(!value.draft_ || value.draft_.get() == &draft, "'{}' is a value of another builder",
          value.name_);
  return {value.name_, operand.elements_, operand.is_plain_};
}

GraphOperand BuilderAccess::plain(const Tensor& numbers) {
  GraphOperand operand(numbers);
  operand.is_plain_ = true;
  return operand;
}

GraphValue BuilderAccess::combine(std::string_view sign, const GraphOperand& a,
                                  const GraphOperand& b) {
  const GraphValue& own = a.value_.draft_ ? a.value_ : b.value_;
  GraphDraft& draft = draft_of(own);
  return value(own.draft_, add_sign(draft, sign, operand(draft, a), operand(draft, b)));
}

std::vector<GraphValue> BuilderAccess::add_node(GraphBuilder& builder,
                                                std::optional<size_t> outputs,
                                                const std::string& op, const GraphOperands& inputs,
                                                const NodeAttributes& attributes,
                                                const std::string& name) {
  Node node{.op = op, .name = name};
  for (const auto& [key, attribute] : attributes)
    std::visit([&](const auto& held) { node.attributes.emplace(key, held); }, attribute.value);
  GraphDraft& draft = *builder.draft_;
  return values(builder.draft_, draft.add_node(std::move(node), to_draft(draft, inputs), outputs));
}

GraphOperand::GraphOperand(const std::vector<PlainNumber>& numbers, const Shape& shape)
    : elements_(pack_numbers(numbers, shape)), is_plain_(true) {}

NodeAttribute::NodeAttribute(const std::vector<PlainNumber>& numbers, bool is_list) {
  const Tensor packed = pack_numbers(numbers, {std::ssize(numbers)});
  if (is_float(packed.type())) {
    const Tensor rounded = convert_exactly(packed, DataType::F32);
    const std::span<const float> reals = rounded.values<float>();
    value = is_list ? decltype(value)(std::vector(reals.begin(), reals.end())) : reals[0];
  } else {
    const Shape integers = to_integers(convert_exactly(packed, DataType::I64));
    value = is_list ? decltype(value)(integers) : integers[0];
  }
}

std::string GraphValue::name() const { return name_; }

std::optional<DataType> GraphValue::type() const {
  return BuilderAccess::draft_of(*this).facts(name_).type;
}

std::optional<std::vector<Dimension>> GraphValue::shape() const {
  return BuilderAccess::draft_of(*this).facts(name_).shape;
}

std::string to_string(const GraphValue& value) {
  return to_string(Facts{value.type(), value.shape()});
}

GraphValue GraphValue::combine(std::string_view sign, const GraphOperand& a,
                               const GraphOperand& b) {
  return BuilderAccess::combine(sign, a, b);
}

GraphValue GraphValue::operator-() const {
  return BuilderAccess::value(draft_,
                              BuilderAccess::draft_of(*this).add_node({"Neg"}, {{name_}})[0]);
}

GraphValue GraphValue::operator~() const {
  return BuilderAccess::value(draft_, add_complement(BuilderAccess::draft_of(*this), name_));
}

GraphBuilder::GraphBuilder() : GraphBuilder(kDefaultOpset) {}

GraphBuilder::GraphBuilder(int opset) : draft_(std::make_shared<GraphDraft>(opset)) {}

void GraphBuilder::define(const CustomOperator& op) { draft_->define(op.name, make_definer({op})); }

GraphValue GraphBuilder::input(const std::string& name, DataType type,
                               const std::vector<InputExtent>& shape) {
  draft_->add_input({name, type, std::vector<Dimension>(shape.begin(), shape.end())});
  return BuilderAccess::value(draft_, name);
}

GraphValue GraphBuilder::input(const std::string& name, DataType type) {
  draft_->add_input({name, type});
  return BuilderAccess::value(draft_, name);
}

GraphValue GraphBuilder::constant(const GraphOperand& elements, const std::string& name) {
  const DraftOperand given = BuilderAccess::operand(*draft_, elements);
  const Tensor tensor = elements_of(given);
  return constant(tensor, given.is_plain ? natural_type(tensor) : tensor.type(), name);
}

GraphValue GraphBuilder::constant(const GraphOperand& elements, DataType type,
                                  const std::string& name) {
  const Tensor tensor = elements_of(BuilderAccess::operand(*draft_, elements));
  return BuilderAccess::value(draft_, draft_->add_constant(convert_exactly(tensor, type), name));
}

GraphValue GraphBuilder::op(const std::string& op, const GraphOperands& inputs,
                            const NodeAttributes& attributes, const std::string& name) {
  return BuilderAccess::add_node(*this, {}, op, inputs, attributes, name)[0];
}

std::vector<GraphValue> GraphBuilder::op_many(size_t outputs, const std::string& op,
                                              const GraphOperands& inputs,
                                              const NodeAttributes& attributes,
                                              const std::string& name) {
  return BuilderAccess::add_node(*this, outputs, op, inputs, attributes, name);
}

std::vector<GraphValue> GraphBuilder::call(const Model& model, const GraphOperands& inputs,
                                           const std::string& name) {
  return BuilderAccess::values(
      draft_, draft_->add_model(ModelAccess::graph(model), to_draft(*draft_, inputs), name));
}

std::vector<GraphValue> GraphBuilder::if_else(const GraphOperand& condition,
                                              const Branch& then_branch,
                                              const Branch& else_branch) {
  const auto fill = [&](bool branch) {
    return names_of_values(*draft_, branch ? then_branch() : else_branch());
  };
  return BuilderAccess::values(draft_,
                               draft_->add_if(BuilderAccess::operand(*draft_, condition), fill));
}

std::vector<GraphValue> GraphBuilder::loop(const GraphOperand& count, const GraphOperands& state,
                                           const LoopBody& body) {
  const auto fill = [&](const std::string& iteration, const Names& now) {
    const LoopStep step =
        body(BuilderAccess::value(draft_, iteration), BuilderAccess::values(draft_, now));
    return GraphDraft::Iteration{names_of_values(*draft_, step.state),
                                 BuilderAccess::operand(*draft_, step.go_on).name,
                                 names_of_values(*draft_, step.collected)};
  };
  return BuilderAccess::values(draft_, draft_->add_loop(BuilderAccess::operand(*draft_, count),
                                                        to_draft(*draft_, state), fill));
}

Model GraphBuilder::build(const std::vector<std::pair<std::string, GraphValue>>& outputs) const {
  std::vector<std::pair<std::string, std::string>> named;
  for (const auto& [name, value] : outputs)
    named.emplace_back(name, names_of_values(*draft_, {value})[0]);
  return ModelAccess::make(draft_->finish(named));
}

}  // namespace ocellus
