#pragma once

#include <array>

#include "backends/opencl/emit/function_writer.h"

namespace ocellus::opencl {

/// Defines an Attention's sizes, and gives the writer of its functions.
inline FunctionWriter start_attention(Draft& draft, const Attention& attention) {
  static constexpr std::array<std::string_view, 5> kNames = {"query", "head", "channel", "key",
                                                             "feature"};
  draft.define({{"QUERIES", attention.queries},
                {"HEADS", attention.heads},
                {"CHANNELS", attention.channels},
                {"KEYS", attention.keys},
                {"FEATURES", attention.features},
                {"ALLOWS_NO_KEYS", attention.allows_no_keys ? 1 : 0}});
  return {draft, kNames, DataType::F32};
}

}  // namespace ocellus::opencl
