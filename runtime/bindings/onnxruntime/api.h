// ONNX Runtime's interface, and how failures cross it.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include "graph/base/fail.h"

namespace ocellus::provider {

/// The first version with plugins that compile. Nothing of a later one is called.
constexpr std::uint32_t kApiVersion = 23;
constexpr const char* kProviderName = "OcellusExecutionProvider";

/// Where releases of ONNX Runtime differ.
struct Host {
  int minor_version = 0;

  /// Earlier ones give the same names to the parts of each offer, so only one offer can be taken.
  bool takes_several_claims() const { return minor_version >= 25; }
  /// Earlier ones do not hand a fused node what its bodies read from around them.
  bool fuses_implicit_inputs() const { return minor_version >= 27; }
};

inline OrtErrorCode status_code_of(ErrorCode code) {
  if (code == ErrorCode::InvalidInput) return ORT_INVALID_ARGUMENT;
  return code == ErrorCode::Unsupported ? ORT_NOT_IMPLEMENTED : ORT_FAIL;
}

/// Runs the body of a function that ONNX Runtime calls, and gives what it throws as a status.
template <class Body>
OrtStatus* as_status(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return Ort::GetApi().CreateStatus(status_code_of(error.code()), error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

}  // namespace ocellus::provider
