#include "graph/ops/custom/shape_match.h"

#include <algorithm>
#include <cmath>

#include "graph/base/text.h"

namespace ocellus {
namespace {

/// So that no product of two of them wraps.
Extent bounded_size(const Extent& number) {
  require(number.present() >= -kMaxIndex && number.present() <= kMaxIndex,
          "its shape rule meets the number {}, which is too large", number);
  return number;
}

}  // namespace

ShapeMatch::ShapeMatch(const ShapeRule& rule, const AttributeValues& attributes, const Lowering& op)
    : rule_(rule), attributes_(attributes), op_(op) {
  const auto check_each = [&](const auto& suits) {
    for (int i = 0; i < std::ssize(rule.inputs); ++i) {
      if (rule.inputs[i].is_optional && !op.has_input(i)) continue;
      const Value x = op.input(i);
      if (suits(rule.inputs[i], x)) continue;
      std::vector<std::string> known;
      for (const auto& [name, type] : types)
        known.push_back(fmt::format("{} = {}", name, name_of(type)));
      for (const auto& [name, size] : sizes) known.push_back(fmt::format("{} = {}", name, size));
      fail(ErrorCode::InvalidModel, "input '{}' is {} {}, which does not suit '{}'{}",
           op.node.inputs[i], name_of(x.type), to_string(x.shape), rule.inputs[i].text,
           known.empty() ? "" : ", with " + join(known));
    }
  };
  check_each([&](const TensorRule& input, const Value& x) { return bind(input, x); });
  // An expression may use a name that a later input defines.
  check_each([&](const TensorRule& input, const Value& x) {
    return !input.shape || shape_of(input) == x.shape;
  });
}

bool ShapeMatch::bind(const TensorRule& input, const Value& x) {
  if (!input.type.empty() && !parse_data_type(input.type)) types.try_emplace(input.type, x.type);
  if (!input.type.empty() && type_of(input) != x.type) return false;
  if (!input.shape) return true;
  const std::vector<SizeRule>& shape = *input.shape;
  if (input.rest ? x.shape.size() < shape.size() : x.shape.size() != shape.size()) return false;
  const size_t before = input.rest.value_or(shape.size());
  const size_t skipped = x.shape.size() - shape.size();
  if (input.rest && !rest_) rest_ = slice(x.shape, before, before + skipped);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i].op == Op::Variable && std::ranges::count(rule_.sizes, shape[i].name) > 0)
      sizes.try_emplace(shape[i].name, x.shape[i < before ? i : i + skipped]);
  }
  return true;
}

Extent ShapeMatch::number_named(const std::string& name) const {
  if (const auto size = sizes.find(name); size != sizes.end()) return size->second;
  for (int i = 0; i < std::ssize(rule_.inputs); ++i) {
    const Extents shape = op_.has_input(i) ? op_.input(i).shape : Extents{0};
    if (name == rule_.inputs[i].name + "_size") return element_count(shape);
    if (name == rule_.inputs[i].name + "_rank") return shape.size();
  }
  require(attributes_.contains(name), "only an input that is left out has the size '{}'", name);
  const AttributeValue& value = attributes_.at(name);
  const auto* real = std::get_if<float>(&value);
  if (real != nullptr && *real == std::round(*real) && std::abs(*real) < 0x1p62F)
    return static_cast<int64_t>(*real);
  require(std::holds_alternative<int64_t>(value),
          "attribute '{}' must be a whole number, as a shape depends on it", name);
  return std::get<int64_t>(value);
}

Extents ShapeMatch::list_named(const std::string& name) const {
  for (int i = 0; i < std::ssize(rule_.inputs); ++i) {
    if (name == rule_.inputs[i].name) return op_.known_sizes(i);
    if (name == rule_.inputs[i].name + "_shape") return op_.input(i).shape;
  }
  const auto* list = std::get_if<Shape>(&attributes_.at(name));
  if (list == nullptr) {
    fail(ErrorCode::InvalidModel,
         "attribute '{}' must be a list of integers, as a shape depends on it", name);
  }
  return *list;
}

Extent ShapeMatch::evaluate(const SizeRule& size) const {
  if (size.op == Op::Literal) return size.number;
  if (size.op == Op::Variable) return bounded_size(number_named(size.name));
  const Extent a = evaluate(size.operands[0]);
  if (size.op == Op::Load) {
    const Extents list = list_named(size.name);
    const int64_t at = a.pin();
    require(at >= -std::ssize(list) && at < std::ssize(list),
            "its shape rule reads {}[{}], of {} elements", size.name, at, list.size());
    return bounded_size(list[at < 0 ? at + list.size() : at]);
  }
  const Extent b = evaluate(size.operands[1]);
  if (size.op != Op::Div && size.op != Op::Rem) return bounded_size(Extent::compute(size.op, a, b));
  require(b > 0, "its shape rule divides by {}", b);
  return size.op == Op::Div ? floor_div(a, b) : a - floor_div(a, b) * b;
}

DataType ShapeMatch::type_of(const TensorRule& output) const {
  if (output.type.empty()) return op_.input(0).type;
  if (const std::optional<DataType> type = parse_data_type(output.type)) return *type;
  require(types.contains(output.type), "only an input that is left out has the type '{}'",
          output.type);
  return types.at(output.type);
}

Extents ShapeMatch::shape_of(const TensorRule& output) const {
  if (!output.shape) return op_.input(0).shape;
  Extents shape;
  for (const SizeRule& size : *output.shape) {
    shape.push_back(evaluate(size));
    require(shape.back() >= 0, "'{}' gives an extent of {}", output.text, shape.back());
  }
  if (!output.rest) return shape;
  if (!rest_) fail(ErrorCode::InvalidModel, "only an input that is left out has '...'");
  shape.insert(shape.begin() + static_cast<int>(*output.rest), rest_->begin(), rest_->end());
  return shape;
}

}  // namespace ocellus
