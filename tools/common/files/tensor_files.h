// Tensors and pictures in files. Every error names the file.
#pragma once

#include "graph/import/npy.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {

/// Reads .npy, an ONNX .pb, or a picture, which becomes RGB u8 [1, height, width, 3].
Tensor read_tensor_file(const std::filesystem::path& path);

}  // namespace ocellus
