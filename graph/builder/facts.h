#pragma once

#include "graph/base/tensors.h"

namespace ocellus {

/// What holds of a tensor in every run. A part that is absent is not known before one.
struct Facts {
  std::optional<DataType> type;
  std::optional<std::vector<Dimension>> shape;
};

inline Facts facts_of(const TensorView& tensor) {
  return {tensor.type(), to_dimensions(tensor.shape())};
}

/// "f32 [1, h, ?, 3]"
inline std::string to_string(const Facts& facts) {
  return facts.type ? to_string(TensorInfo{"", *facts.type, facts.shape}) : "any tensor";
}

}  // namespace ocellus
