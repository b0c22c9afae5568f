// Tensors, pictures and labels in files. Every error names the file.
#pragma once

#include "runtime/media/pictures/pictures.h"

namespace ocellus {

/// Reads .npy, an ONNX .pb, or a picture, which becomes RGB u8 [1, height, width, 3].
Tensor read_tensor_file(const std::filesystem::path& path);

void write_npy(const std::filesystem::path& path, const TensorView& tensor);

/// As u8 [1, height, width, channels], if it looks like an image. Floats are taken to span 0..1 if
/// they nearly do, and else 0..255.
std::optional<Tensor> as_picture(const Tensor& tensor);

/// One line for each class, apart from comments, which start with '#'. They are fitted to `classes`
/// by fit_labels; without that, any number will do.
std::vector<std::string> read_labels(const std::filesystem::path& path,
                                     std::optional<size_t> classes);

Tensor decode_npy(const MappedFile& file);

}  // namespace ocellus
