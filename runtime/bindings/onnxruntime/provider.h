// The execution provider of one of ONNX Runtime's sessions.
#pragma once

#include <mutex>

#include "runtime/bindings/onnxruntime/support.h"

namespace ocellus::provider {

struct ProviderOptions {
  SessionOptions session;
  /// If not empty, the first run says on standard error where the model of this name runs.
  std::string report;
};

ProviderOptions read_options(const OrtSessionOptions& stored);

class Provider : public OrtEp {
 public:
  Provider(ProviderOptions options, Host host, const OrtLogger& logger);

 private:
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo& claims);
  void compile(std::span<const OrtGraph*> graphs, const OrtNode** fused,
               OrtNodeComputeInfo** parts);
  bool takes(Ort::ConstNode node);
  void report() const;

  ProviderOptions options_;
  Host host_;
  Ort::Logger logger_;
  Support support_;
  // For the report.
  std::string device_;
  size_t parts_ = 0;
  size_t nodes_left_ = 0;
  std::once_flag reported_;
};

}  // namespace ocellus::provider
