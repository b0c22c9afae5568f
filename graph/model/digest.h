#pragma once

#include "graph/base/hash.h"
#include "graph/model/graph.h"

namespace ocellus {

/// Hashes of a graph and of each tensor in it, by which a cache knows them again.
class GraphDigest {
 public:
  explicit GraphDigest(Graph graph);

  /// Of all that decides what a run computes. The labels and the declared shapes do not, so a model
  /// has the same hash after `with_shapes`.
  Hash whole() const { return whole_; }
  /// Of the bytes of any tensor. For one of the graph's this is only looked up.
  Hash hash_of(const Tensor& tensor) const;
  /// A tensor of the graph with these bytes, if there is one.
  const Tensor* find(Hash hash) const;

 private:
  Hash whole_;
  std::vector<Tensor> tensors_;
  std::map<std::pair<const void*, size_t>, Hash> by_memory_;
  std::map<Hash, size_t> by_hash_;
};

}  // namespace ocellus
