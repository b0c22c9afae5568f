#pragma once

#include "graph/base/tensors.h"

namespace ocellus {

/// An input that holds an image of 1 or 3 channels.
struct ImageInput {
  bool channels_first = true;
  int64_t channels = 3;
  std::optional<int64_t> height;
  std::optional<int64_t> width;
};

std::optional<ImageInput> as_image(const TensorInfo& input);

}  // namespace ocellus
