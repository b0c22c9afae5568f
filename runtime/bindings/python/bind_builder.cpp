#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>

#include "graph/ops/operator.h"
#include "runtime/bindings/python/native.h"
#include "runtime/builder_access.h"

namespace ocellus::python {
namespace {

Tensor copy_array(const Arrays& one) {
  return Tensor(std::get<TensorView>(to_inputs(one).at(0).tensor));
}

GraphOperands to_operands(const std::vector<GraphOperand>& list) {
  return {list.begin(), list.end()};
}

/// Numbers come as an array, in which they are plain.
NodeAttribute to_attribute(const Arrays& one, bool is_plain) {
  const Tensor tensor = copy_array(one);
  if (!is_plain) return tensor;
  const bool is_list = !tensor.shape().empty();
  return visit_type(tensor.type(), [&]<class T>(T) -> NodeAttribute {
    if constexpr (std::is_arithmetic_v<T>) {
      const std::span<const T> all = tensor.values<T>();
      if (!is_list) return all[0];
      return std::vector<std::conditional_t<std::is_same_v<T, bool>, int, T>>(all.begin(),
                                                                              all.end());
    } else {
      return tensor;
    }
  });
}

/// What a Python function of a branch or a body gives.
template <class Result>
Result call_body(nb::handle function, const std::vector<GraphValue>& arguments) {
  const nb::object result =
      call_python("ocellus._builder", "call_body", function, nb::cast(arguments));
  if (!result) throw nb::python_error();
  return nb::cast<Result>(result);
}

void bind_graph_value(nb::module_& module) {
  nb::class_<GraphValue>(module, "GraphValue")
      .def("describe",
           [](const GraphValue& value) {
             const std::optional<DataType> type = value.type();
             const TensorInfo info{value.name(), type.value_or(DataType::F32), value.shape()};
             return nb::make_tuple(describe({info})[0], type.has_value(),
                                   to_text(to_string(value)));
           })
      .def("negated", [](const GraphValue& value) { return -value; })
      .def("complement", [](const GraphValue& value) { return ~value; });
  nb::class_<GraphOperand>(module, "GraphOperand")
      .def(nb::init<>())
      .def(nb::init<GraphValue>())
      .def_static("of_array",
                  [](const Arrays& one, bool is_plain) {
                    return is_plain ? BuilderAccess::plain(copy_array(one))
                                    : GraphOperand(copy_array(one));
                  })
      .def("combine", [](const GraphOperand& a, std::string_view sign, const GraphOperand& b) {
        return BuilderAccess::combine(sign, a, b);
      });
  nb::class_<NodeAttribute>(module, "NodeAttribute")
      .def(nb::init<std::string>())
      .def(nb::init<std::vector<std::string>>())
      .def_static("of_array", &to_attribute);
}

}  // namespace

void bind_builder(nb::module_& module) {
  using Values = std::vector<GraphValue>;
  using Operands = std::vector<GraphOperand>;
  bind_graph_value(module);
  nb::class_<GraphBuilder>(module, "GraphBuilder")
      .def(nb::init<>())
      .def(nb::init<int>())
      .def(
          "input",
          [](GraphBuilder& builder, const std::string& name, const std::string& type,
             const std::optional<std::vector<std::variant<int64_t, std::string>>>& shape) {
            if (!shape) return builder.input(name, type_called(type));
            std::vector<InputExtent> extents;
            for (const auto& extent : *shape)
              std::visit([&](const auto& held) { extents.emplace_back(held); }, extent);
            return builder.input(name, type_called(type), extents);
          },
          nb::arg(), nb::arg(), nb::arg().none())
      .def("constant",
           [](GraphBuilder& builder, const GraphOperand& elements, const std::string& type,
              const std::string& name) {
             return type.empty() ? builder.constant(elements, name)
                                 : builder.constant(elements, type_called(type), name);
           })
      .def(
          "op",
          [](GraphBuilder& builder, std::optional<size_t> outputs, const std::string& op,
             const Operands& inputs, const NodeAttributes& attributes, const std::string& name) {
            return BuilderAccess::add_node(builder, outputs, op, to_operands(inputs), attributes,
                                           name);
          },
          nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("call",
           [](GraphBuilder& builder, const Model& model, const Operands& inputs,
              const std::string& name) { return builder.call(model, to_operands(inputs), name); })
      .def("if_else",
           [](GraphBuilder& builder, const GraphOperand& condition, nb::handle yes, nb::handle no) {
             return builder.if_else(
                 condition, [&] { return call_body<Values>(yes, {}); },
                 [&] { return call_body<Values>(no, {}); });
           })
      .def("loop",
           [](GraphBuilder& builder, const GraphOperand& count, const Operands& state,
              nb::handle body) {
             return builder.loop(
                 count, to_operands(state), [&](const GraphValue& iteration, Values now) {
                   now.insert(now.begin(), iteration);
                   const auto [next, go_on, collected] =
                       call_body<std::tuple<Values, Values, Values>>(body, now);
                   return LoopStep{next, go_on.empty() ? GraphValue() : go_on[0], collected};
                 });
           })
      .def("define", &GraphBuilder::define)
      .def("build", &GraphBuilder::build);
  module.def("operator_names", [] {
    std::vector<std::string> names;
    for (const auto& [name, op] : operators()) names.push_back(name);
    return names;
  });
}

}  // namespace ocellus::python
