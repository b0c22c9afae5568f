// Which of ONNX Runtime's nodes Ocellus takes.
#pragma once

#include <ocellus/device.h>

#include "graph/model/graph.h"
#include "graph/primitives/program.h"
#include "runtime/bindings/onnxruntime/api.h"

namespace ocellus::provider {

struct Refusal {
  const OrtNode* node;
  std::string cause;
};

class Support {
 public:
  Support(SessionOptions options, Host host) : options_(std::move(options)), host_(host) {}

  /// Why the node must stay with ONNX Runtime. Nothing if Ocellus can run it.
  std::optional<std::string> refusal_of(Ort::ConstNode node);
  /// The first of a part's nodes that fails at the sizes which the part gives it. A node alone
  /// does not show that where ONNX Runtime has not inferred them.
  std::optional<Refusal> refusal_within(const std::vector<const OrtNode*>& part);

 private:
  void lower_on_trial(const Graph& graph);
  void check_sizes(const Program& program);
  void check_doubles();

  SessionOptions options_;
  Host host_;
  bool has_doubles_ = false;
  std::optional<int64_t> device_bytes_;
};

}  // namespace ocellus::provider
