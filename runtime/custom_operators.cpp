#include "runtime/custom_operators.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/text.h"
#include "graph/builder/inline_graph.h"
#include "graph/lower/validate.h"
#include "graph/model/model_file.h"
#include "graph/ops/custom/custom.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

/// Each Model node that runs on samples has its own depth. Those of a body lie this far beyond all
/// that are in it, and so differ from those around it too.
constexpr int64_t kDepthsInBody = 1 << 12;

/// The entry is null if it has a body.
struct CheckedCustom {
  std::shared_ptr<const CustomOperator> custom;
  std::shared_ptr<const Operator> entry;
};

CheckedCustom check_custom(const CustomOperator& custom) {
  const auto refuse_if = [](bool is_wrong, std::string_view cause) {
    if (is_wrong) fail(ErrorCode::InvalidInput, "{}", cause);
  };
  const bool has_code = !custom.kernel.empty() || custom.function;
  refuse_if(custom.name.empty(), "it needs a name");
  refuse_if(operators().contains(custom.name) || custom.name == "Model" ||
                custom.name.starts_with("ocellus."),
            "that name is Ocellus's own: put a domain before it, as in com.example.Name");
  refuse_if(!custom.body && !has_code, "it needs a body, a kernel or a function");
  refuse_if(custom.body && has_code, "it has a body, and so takes no kernel and no function");
  refuse_if(custom.kernel.empty() &&
                (!custom.helpers.empty() || !custom.items.empty() || custom.group_size != 0),
            "helpers, items and group_size are for a kernel, and it has none");
  refuse_if(custom.group_size < 0, "its group_size is negative");
  return {std::make_shared<const CustomOperator>(custom),
          has_code ? std::make_shared<const Operator>(custom_entry(custom)) : nullptr};
}

/// Without its subgraphs.
AttributeValues attribute_values(const Node& node) {
  AttributeValues values;
  for (const auto& attribute : node.attributes) {
    const auto add = [&]<class T>(const T& value) {
      if constexpr (std::is_constructible_v<AttributeValue, T>)
        values.emplace(attribute.first, value);
    };
    std::visit(add, attribute.second);
  }
  return values;
}

/// The node's attribute, with the type of its default. An empty list has any.
AttributeValue like_default(const Node& node, const std::string& name, const AttributeValue& given,
                            const AttributeValue& usual) {
  const auto is_empty_list = [](const AttributeValue& value) {
    return std::holds_alternative<Shape>(value) && std::get<Shape>(value).empty();
  };
  const bool is_list = std::holds_alternative<std::vector<float>>(given) ||
                       std::holds_alternative<std::vector<std::string>>(given);
  if (is_list && is_empty_list(usual)) return given;
  if (std::holds_alternative<int64_t>(usual)) return node.integer(name);
  if (std::holds_alternative<float>(usual)) return node.real(name);
  if (std::holds_alternative<std::string>(usual)) return node.text(name);
  if (std::holds_alternative<Shape>(usual)) return node.integers(name);
  if (std::holds_alternative<std::vector<float>>(usual)) return node.reals(name);
  if (std::holds_alternative<Tensor>(usual)) return node.tensor(name);
  return is_empty_list(given) ? std::vector<std::string>() : node.texts(name, {});
}

AttributeValues attributes_for(const Node& node, const CustomOperator& custom) {
  std::vector<std::string> names = custom.required_attributes;
  for (const std::string& name : names) require(node.has(name), "attribute '{}' is missing", name);
  for (const auto& [name, usual] : custom.attributes) names.push_back(name);
  AttributeValues values = attribute_values(node);
  for (const auto& [name, value] : node.attributes) {
    if (std::ranges::count(names, name) == 0) {
      fail(ErrorCode::Unsupported, "unknown attribute '{}'; its definition takes {}", name,
           names.empty() ? "none" : join(names));
    }
    if (!values.contains(name))
      fail(ErrorCode::Unsupported, "attribute '{}' is a graph, which no definition takes", name);
  }
  for (const auto& [name, usual] : custom.attributes) {
    const auto [own, is_new] = values.try_emplace(name, usual);
    if (!is_new) own->second = like_default(node, name, own->second, usual);
  }
  return values;
}

Model call_body(const Definition& definition) {
  try {
    return definition.custom->body(definition.attributes);
  } catch (const std::exception& error) {
    fail(ErrorCode::InvalidInput, "its body failed: {}", error.what());
  }
}

bool marks_samples(const Node& node) {
  return node.op == "ocellus.EachSample" || node.op == "ocellus.JoinSamples";
}

/// The model as a Model node would hold it.
Graph body_from(const Model& model) {
  const Graph& part = ModelAccess::graph(model);
  check_operators_are_supported(part);
  if (std::ranges::count(part.nodes, "ocellus.KeepState", &Node::op) > 0)
    fail(ErrorCode::Unsupported, "its body keeps state between runs");
  Graph body;
  Node call{.name = "body"};
  for (const TensorInfo& input : part.inputs)
    body.inputs.push_back({call.inputs.emplace_back("input " + input.name)});
  while (body.outputs.size() < part.outputs.size())
    body.outputs.push_back(
        {call.outputs.emplace_back(fmt::format("output {}", body.outputs.size()))});
  inline_graph(body, part, call);
  int64_t deepest = 0;
  for_each_node(body, [&](const Node& node) {
    if (marks_samples(node)) deepest = std::max(deepest, node.integer("depth"));
  });
  change_each_node(body, [&](Node& node) {
    if (marks_samples(node))
      node.attributes["depth"] = node.integer("depth") + deepest + kDepthsInBody;
  });
  validate(body);
  return body;
}

Definition definition_for(const Node& node, const CheckedCustom& given) {
  Definition definition{given.custom, attributes_for(node, *given.custom), given.entry};
  if (given.entry) return definition;
  definition.body = std::make_shared<const Graph>(body_from(call_body(definition)));
  definition.entry = std::make_shared<const Operator>(
      Operator{.inputs = static_cast<int>(definition.body->inputs.size()),
               .outputs = {1, static_cast<int>(definition.body->outputs.size())}});
  return definition;
}

Definition unknown_definition(const Node& node) {
  const auto refuse = [](Lowering&) {
    fail(ErrorCode::Unsupported, "the operator is not supported");
  };
  return {nullptr, attribute_values(node),
          std::make_shared<const Operator>(
              Operator{.inputs = {0, Arity::kAny}, .lower = refuse, .outputs = {0, Arity::kAny}})};
}

}  // namespace

Definer make_definer(const std::vector<CustomOperator>& customs, bool keeps_unknown) {
  const auto given = std::make_shared<std::map<std::string, CheckedCustom>>();
  for (const CustomOperator& custom : customs) {
    in_context(fmt::format("operator '{}'", custom.name), [&] {
      if (!given->emplace(custom.name, check_custom(custom)).second)
        fail(ErrorCode::InvalidInput, "it is given twice");
    });
  }
  const auto has = [=](const std::string& op) {
    return given->contains(op) || (keeps_unknown && !operators().contains(op));
  };
  const auto define = [=](Node& node) {
    if (const auto found = given->find(node.op); found != given->end()) {
      node.definition = std::make_shared<const Definition>(
          in_context(node.describe(), [&] { return definition_for(node, found->second); }));
    } else if (has(node.op) && !node.definition) {
      node.definition = std::make_shared<const Definition>(unknown_definition(node));
    }
  };
  return {has, define};
}

Model open_model_file(const MappedFile& file, const std::vector<CustomOperator>& operators,
                      bool keeps_unknown_nodes) {
  const Definer given = make_definer(operators, keeps_unknown_nodes);
  Graph graph = read_model_file(file);
  check_operators_are_supported(graph, given);
  change_each_node(graph, given.define);
  // A file does not say with which definitions its outputs were inferred.
  return operators.empty() ? ModelAccess::reopen(std::move(graph))
                           : ModelAccess::make(std::move(graph));
}

bool has_unknown_nodes(const Graph& graph) {
  bool has = false;
  for_each_node(graph, [&](const Node& node) { has = has || is_unknown(node); });
  return has;
}

void cut_before_unknown_nodes(Graph& graph) {
  if (!has_unknown_nodes(graph)) return;
  // What updates a state is needed if that state is, and may need further states.
  std::vector<std::string> updates;
  while (true) {
    Graph cut = graph;
    remove_unused(cut, updates);
    const Producers kept = producers_in(cut);
    const size_t known = updates.size();
    for (const Node& node : graph.nodes) {
      if (node.op == "ocellus.KeepState" && kept.contains(node.inputs[0]) &&
          !kept.contains(node.outputs[0]))
        updates.push_back(node.outputs[0]);
    }
    if (updates.size() > known) continue;
    graph = std::move(cut);
    return;
  }
}

bool needs_opencl(const Graph& graph) {
  bool needs = false;
  for_each_node(graph, [&](const Node& node) {
    const CustomOperator* custom = node.definition ? node.definition->custom.get() : nullptr;
    needs = needs || (custom != nullptr && !custom->kernel.empty() && !custom->function);
  });
  return needs;
}

}  // namespace ocellus
