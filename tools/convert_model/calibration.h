#pragma once

#include "tools/common/arguments.h"

namespace ocellus::cli {

/// Quantises on the pictures or .npy files of a folder, with progress on standard error, and prints
/// the error and the worst layers.
Model quantise_on_folder(const Model& model, const ConvertArguments& arguments);

}  // namespace ocellus::cli
