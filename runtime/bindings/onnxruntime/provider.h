// The execution provider of one of ONNX Runtime's sessions.
#pragma once

#include <mutex>

#include "runtime/bindings/onnxruntime/host_settings.h"
#include "runtime/bindings/onnxruntime/share.h"
#include "runtime/bindings/onnxruntime/support.h"

namespace ocellus::provider {

struct ProviderOptions {
  SessionOptions session;
  /// If not empty, the first run says on standard error where the model of this name runs.
  std::string report;
  bool writes_context = false;  ///< `ep.context_enable`
  Ort::SessionOptions host_session{nullptr};
};

ProviderOptions read_options(const OrtSessionOptions& stored);

class Provider : public OrtEp {
 public:
  Provider(ProviderOptions options, Host host, const OrtLogger& logger);

 private:
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo& claims);
  void compile(std::span<const OrtGraph*> graphs, const OrtNode** fused, OrtNodeComputeInfo** parts,
               OrtNode** contexts);
  bool takes(Ort::ConstNode node);
  void log_refusal(Ort::ConstNode node, const std::string& cause) const;
  /// Parts that can each run. `taken` loses the nodes that only their part shows to fail.
  std::vector<std::vector<const OrtNode*>> find_parts(const std::vector<Ort::ConstNode>& nodes,
                                                      std::vector<bool>& taken);
  void report() const;

  ProviderOptions options_;
  Host host_;
  Ort::Logger logger_;
  Support support_;
  TerminateFlags terminate_flags_;
  std::optional<int64_t> thread_limit_;
  // For the report.
  std::string device_;
  size_t parts_ = 0;
  Share taken_;
  Share left_;
  std::once_flag reported_;
};

}  // namespace ocellus::provider
