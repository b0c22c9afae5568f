// Weights of 4 bits. A graph holds them as bytes, and kernels pack them in pairs again.
#pragma once

#include "graph/base/files.h"
#include "graph/base/tensors.h"

namespace ocellus {

/// `type` is i8 or u8. The first element of each pair is in the low bits.
inline Tensor widen_nibbles(Bytes pairs, DataType type, const Shape& shape) {
  const NewTensor result = allocate(type, shape);
  const int sign = type == DataType::I8 ? 8 : 0;
  for (size_t i = 0, count = result.tensor.bytes().size(); i < count; ++i) {
    const int bits = std::to_integer<int>(pairs[i / 2]) >> (i % 2 * 4) & 15;
    result.data[i] = static_cast<std::byte>((bits ^ sign) - sign);
  }
  return result.tensor;
}

}  // namespace ocellus
