// When run-model takes a model's output for a class map.
#pragma once

#include "tools/common/arguments.h"

namespace ocellus::cli {

/// The model that the flags call for. A segmenter's scores are reduced to classes on the device,
/// and stay among its outputs only if their arrays are written or ranked.
Model fit_segmenter(const Model& model, const RunArguments& arguments, bool writes_arrays,
                    bool writes_one_picture);

}  // namespace ocellus::cli
