// How much of a model some of its nodes are, for the line that says where it runs.
#pragma once

#include <map>

#include "runtime/bindings/onnxruntime/api.h"

namespace ocellus::provider {

class Share {
 public:
  void add(Ort::ConstNode node);

  size_t nodes() const;
  /// Of the initialisers that they read.
  size_t weight_bytes() const;
  /// "3 Cast, 1 Concat", with the most frequent first. A long list is cut short.
  std::string list_operators() const;

 private:
  std::map<std::string, size_t> operators_;
  std::map<std::string, size_t> weights_;
};

/// "runs on ..." for a model of which the provider has `taken` some nodes, in `parts`.
std::string describe_placement(const std::string& device, size_t parts, const Share& taken,
                               const Share& left);

}  // namespace ocellus::provider
