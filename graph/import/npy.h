#pragma once

#include "graph/base/files.h"
#include "graph/base/tensors.h"

namespace ocellus {

/// Errors give the cause alone: callers name the file.
Tensor decode_npy(const MappedFile& file);

void write_npy(const std::filesystem::path& path, const TensorView& tensor);

}  // namespace ocellus
