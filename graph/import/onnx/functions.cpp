#include "graph/import/onnx/functions.h"

#include <algorithm>
#include <array>
#include <map>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::Node>;

constexpr int kMaxFunctionDepth = 64;
constexpr int kMaxNodes = 1'000'000;

/// Fits a function's body to one call of it.
struct Call {
  const onnx::Function& function;
  const onnx::Node& site;
  std::string prefix;

  void rename(std::string& name) const {
    if (name.empty()) return;
    const auto position = std::ranges::find(function.input(), name) - function.input().begin();
    if (position == function.input_size()) {
      name = prefix + name;
    } else {
      name = position < site.input_size() ? site.input(static_cast<int>(position)) : "";
    }
  }

  const onnx::Attribute* argument(const std::string& name) const {
    for (const auto* list : {&site.attribute(), &function.attribute_proto()}) {
      for (const onnx::Attribute& attribute : *list) {
        if (attribute.name() == name) return &attribute;
      }
    }
    return nullptr;
  }

  void bind(onnx::Graph& graph) const {
    for (onnx::ValueInfo& input : *graph.mutable_input()) rename(*input.mutable_name());
    for (onnx::ValueInfo& output : *graph.mutable_output()) rename(*output.mutable_name());
    for (onnx::Tensor& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
    for (onnx::Node& node : *graph.mutable_node()) bind(node);
  }

  void bind(onnx::Node& node) const {
    rename(*node.mutable_name());
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
    google::protobuf::RepeatedPtrField<onnx::Attribute> own;
    own.Swap(node.mutable_attribute());
    for (onnx::Attribute& attribute : own) {
      if (attribute.has_g()) bind(*attribute.mutable_g());
      const onnx::Attribute* value =
          attribute.ref_attr_name().empty() ? &attribute : argument(attribute.ref_attr_name());
      if (value == nullptr) continue;
      onnx::Attribute& bound = *node.add_attribute();
      bound = *value;
      bound.set_name(attribute.name());
    }
  }
};

struct Inliner {
  std::map<std::array<std::string, 3>, const onnx::Function*> functions;
  int calls = 0;
  int nodes = 0;

  void expand(Nodes& list, int depth) {
    Nodes given;
    given.Swap(&list);
    for (onnx::Node& node : given) append(std::move(node), list, depth);
  }

  void append(onnx::Node node, Nodes& list, int depth) {
    require(depth <= kMaxFunctionDepth,
            "function '{}' calls itself, or is nested more than {} deep", node.op_type(),
            kMaxFunctionDepth);
    require(++nodes <= kMaxNodes,
            "with its functions inlined the model passes the limit of {} nodes", kMaxNodes);
    const auto found = functions.find({node.domain(), node.op_type(), node.overload()});
    if (found == functions.end()) {
      for (onnx::Attribute& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) expand(*attribute.mutable_g()->mutable_node(), depth + 1);
      }
      list.Add(std::move(node));
      return;
    }
    const onnx::Function& function = *found->second;
    const Call call{
        function, node,
        fmt::format("{}#{}/", node.name().empty() ? node.op_type() : node.name(), calls++)};
    for (onnx::Node part : function.node()) {
      call.bind(part);
      append(std::move(part), list, depth + 1);
    }
    for (int i = 0; i < std::min(node.output_size(), function.output_size()); ++i) {
      onnx::Node& result = *list.Add();
      result.set_op_type("Identity");
      result.add_input(function.output(i));
      call.rename(*result.mutable_input(0));
      result.add_output(node.output(i));
    }
  }
};

}  // namespace

void inline_functions(onnx::Model& model) {
  Inliner inliner;
  for (const onnx::Function& function : model.functions()) {
    inliner.functions[{function.domain(), function.name(), function.overload()}] = &function;
    model.mutable_opset_import()->MergeFrom(function.opset_import());
  }
  if (!inliner.functions.empty()) inliner.expand(*model.mutable_graph()->mutable_node(), 0);
}

}  // namespace ocellus
