// Which of ONNX Runtime's nodes Ocellus takes.
#pragma once

#include <ocellus/device.h>

#include "runtime/bindings/onnxruntime/api.h"

namespace ocellus::provider {

class Support {
 public:
  Support(SessionOptions options, Host host) : options_(std::move(options)), host_(host) {}

  /// Why the node must stay with ONNX Runtime. Nothing if Ocellus can run it.
  std::optional<std::string> refusal_of(Ort::ConstNode node);

 private:
  void check_doubles();

  SessionOptions options_;
  Host host_;
  bool has_doubles_ = false;
};

}  // namespace ocellus::provider
