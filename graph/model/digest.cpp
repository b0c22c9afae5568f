#include "graph/model/digest.h"

#include "graph/base/thread_pool.h"
#include "graph/model/definition.h"
#include "graph/model/model_file.h"

namespace ocellus {
namespace {

/// Writes into its attributes what a file leaves out. A function is not compiled into any plan.
void spell_out_definition(Node& node) {
  if (!node.definition || is_unknown(node)) return;
  const auto& [custom, attributes, entry, body] = *node.definition;
  node.attributes = {{"inputs", custom->inputs},
                     {"outputs", custom->outputs},
                     {"kernel", std::vector{custom->kernel, custom->helpers, custom->items}},
                     {"group_size", custom->group_size}};
  if (body) node.attributes["body"] = body;
  for (const auto& [name, value] : attributes) {
    node.attributes["attribute " + name] =
        std::visit([](const auto& own) { return Attribute(own); }, value);
  }
}

}  // namespace

GraphDigest::GraphDigest(Graph graph) {
  change_each_node(graph, spell_out_definition);
  graph.labels.clear();
  graph.metadata.clear();
  for (TensorInfo& input : graph.inputs) input.shape.reset();
  for (TensorInfo& output : graph.outputs) {
    output.type = {};
    output.shape.reset();
  }
  GraphOutline outline = outline_of(graph);
  tensors_ = std::move(outline.tensors);
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors_) bytes += std::ssize(tensor.bytes());
  std::vector<Hash> hashes(tensors_.size());
  parallel_for(hashes.size(), threads_for_bytes(bytes),
               [&](size_t i) { hashes[i] = hash_bytes(tensors_[i].bytes()); });

  HashBuilder all;
  all.add(hash_bytes(outline.structure));
  for (size_t i = 0; i < hashes.size(); ++i) {
    all.add(hashes[i]);
    by_memory_[{tensors_[i].data(), tensors_[i].bytes().size()}] = hashes[i];
    by_hash_[hashes[i]] = i;
  }
  whole_ = all.finish();
}

Hash GraphDigest::hash_of(const Tensor& tensor) const {
  const auto found = by_memory_.find({tensor.data(), tensor.bytes().size()});
  return found != by_memory_.end() ? found->second : hash_bytes(tensor.bytes());
}

const Tensor* GraphDigest::find(Hash hash) const {
  const auto found = by_hash_.find(hash);
  return found != by_hash_.end() ? &tensors_[found->second] : nullptr;
}

}  // namespace ocellus
