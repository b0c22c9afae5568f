#pragma once

#include <fmt/core.h>
#include <ocellus/error.h>

#include <string>
#include <utility>

namespace ocellus {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Refuses the model unless `condition` holds.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::InvalidModel, format, std::forward<Args>(args)...);
}

/// Calls `action`, and puts `context` (a file, a node) in front of any Error's message.
template <class Action>
auto in_context(const std::string& context, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error(error.code(), context + ": " + error.what());
  }
}

}  // namespace ocellus
