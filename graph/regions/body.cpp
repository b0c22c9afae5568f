#include "graph/regions/body.h"

#include <algorithm>

#include "graph/regions/passes.h"

namespace ocellus {
namespace {

bool counts_data(const SplitModel& model, const Body& body) {
  return std::ranges::any_of(body.statements, [&](const Statement& statement) {
    const auto counts = [&](const Body& inner) { return counts_data(model, inner); };
    return std::ranges::any_of(statement.bodies, counts) ||
           (statement.kind == Statement::Kind::Count &&
            model.tensors[statement.outputs[0]].source == Source::Data);
  });
}

}  // namespace

std::string Origin::describe(size_t depth) const {
  std::string text;
  for (const Node* node : std::span(path).subspan(depth))
    text += (text.empty() ? "" : ": ") + node->describe();
  return text;
}

bool Statement::reads_only_shape_of(size_t input) const {
  if (kind == Kind::Count) return op->counting.shape_input == input;
  return kind == Kind::Node && (op->reads_only_shapes || op->shape_input == input) &&
         input < node_inputs();
}

std::vector<Name> Statement::host_inputs() const {
  if (kind != Kind::Node && kind != Kind::Count) return {};
  std::vector<Name> names;
  for (const int position : op->host_inputs) {
    const size_t own = position < 0 ? node_inputs() + position : position;
    if (own < node_inputs() && inputs[own] != kNoName) names.push_back(inputs[own]);
  }
  if (inputs.size() > node_inputs()) names.push_back(inputs[node_inputs()]);
  return names;
}

SplitModel split_model(const Graph& graph) {
  SplitModel model = flatten_graph(graph);
  find_sources(model);
  if (counts_data(model, model.main)) merge_repeats(model);
  repeat_conversions(model);
  find_host_uses(model);
  place_breaks(model);
  return model;
}

void add_read(const SplitModel& model, const Read& read, std::map<Name, bool>& only_shapes) {
  if (read.name == kNoName) return;
  if (!model.is_recomputed(read.name)) {
    bool& only_shape = only_shapes.try_emplace(read.name, true).first->second;
    only_shape = only_shape && read.only_shape;
  } else if (const std::optional<size_t> recipe = model.tensors[read.name].recipe) {
    for (const Read& shape : model.recipes[*recipe].reads)
      only_shapes.try_emplace(shape.name, true);
  }
}

std::vector<Read> list_reads(const std::map<Name, bool>& only_shapes) {
  std::vector<Read> reads;
  for (const auto& [name, only_shape] : only_shapes) reads.push_back({name, only_shape});
  return reads;
}

Region region_at(const SplitModel& model, const Body& body, size_t first) {
  const std::span<const Statement> rest = std::span(body.statements).subspan(first);
  const auto end = std::ranges::find_if(rest, &Statement::is_break);
  const bool ends_body = end == rest.end();
  const bool is_whole = first == 0 && ends_body;
  std::map<Name, bool> reads;
  for (const Statement& statement : std::span(rest.begin(), end)) {
    for (const Read& read : statement.reads) add_read(model, read, reads);
  }
  // A loop's iterations may be unrolled, and the model's outputs go to the caller's memory.
  // Anything else that passes through a region is none of its business.
  const bool takes_results = ends_body && (body.is_last || (body.is_iteration && is_whole));
  for (const Name name : ends_body ? body.results : end->inputs) {
    if (takes_results || model.is_recomputed(name)) add_read(model, {name}, reads);
  }
  if (is_whole) {
    for (const Name name : body.parameters) add_read(model, {name}, reads);
  }
  for (const Statement& statement : std::span(rest.begin(), end)) {
    for (const Name name : statement.outputs) reads.erase(name);
  }
  return {&body, first, list_reads(reads)};
}

Region skipping_loop_at(const Body& body, size_t position) {
  return {&body, position, body.statements[position].reads, true};
}

}  // namespace ocellus
