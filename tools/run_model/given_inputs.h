// What each -i names.
#pragma once

#include <ocellus/model.h>

#include "tools/common/masked_command_line.h"

namespace ocellus::cli {

struct GivenInput {
  std::string name;     ///< Empty if it goes by its place.
  std::string path;     ///< For an address, its stand-in.
  std::string address;  ///< With its password, so it is never shown. Empty for a file.
};
using GivenInputs = std::vector<GivenInput>;

/// Takes each "[NAME=]FILE" apart. Both may have '=' in them, so the model's names and the files
/// that exist decide.
GivenInputs split_inputs(const std::vector<std::string>& texts, const Model& model,
                         const MaskedCommandLine& command);

}  // namespace ocellus::cli
