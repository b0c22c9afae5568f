#pragma once

#include <stdexcept>
#include <string>

namespace ocellus {

enum class ErrorCode {
  Io,            ///< A file could not be read or written.
  InvalidModel,  ///< The model is damaged or contradicts itself.
  Unsupported,   ///< The model is valid, but uses something that Ocellus lacks.
  InvalidInput,  ///< A tensor or an option does not fit the model.
  Device,        ///< The device is missing, or its driver reported a failure.
};

/// Every failure of the library. `what()` names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace ocellus
