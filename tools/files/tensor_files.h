// Tensors, pictures and labels in files. Every error names the file.
#pragma once

#include "graph/files.h"
#include "graph/tensors.h"

namespace ocellus {

/// Reads .npy, an ONNX .pb, or a picture, which becomes RGB u8 [1, height, width, 3].
Tensor read_tensor_file(const std::filesystem::path& path);
bool is_picture_file(const std::filesystem::path& path);

void write_npy(const std::filesystem::path& path, const TensorView& tensor);

/// Whether it is u8 [1, height, width, channels], with 1, 3 or 4 channels.
bool is_picture(const TensorView& tensor);
void write_png(const std::filesystem::path& path, const TensorView& picture);

/// One line for each class. A file with one line more starts with a background line, which is
/// dropped.
std::vector<std::string> read_labels(const std::filesystem::path& path, size_t classes);

// The decoders behind read_tensor_file.
Tensor decode_npy(const MappedFile& file);
Tensor decode_png(Bytes contents);
Tensor decode_jpeg(Bytes contents);
/// Throws if a picture of this size is past the limit.
NewTensor allocate_picture(int64_t height, int64_t width);

}  // namespace ocellus
