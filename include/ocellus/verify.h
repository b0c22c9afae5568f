#pragma once

#include <ocellus/session.h>

namespace ocellus {

/// Where a device's results part from the reference backend's.
struct Difference {
  std::string node;  ///< As in "node 'conv1' (Conv)".
  std::string tensor;
  /// The relative L2 error of a float tensor, or if that passes, the error of its worst element.
  /// Infinite if the shapes differ, or an integer does.
  double error = 0;
};

/// Runs the model on the device of `options` and on the reference backend. If an output differs,
/// finds the first node that does.
///
/// Floats agree within a relative L2 error of 1e-4, or 1e-2 for f16 and in half precision. That
/// must also hold with each element measured against the usual size in its channel or row, so that
/// large values hide no wrong small ones, and no one element may be off by over 30 times as much.
/// Quantised tensors agree within one step, and other integers only if they are equal.
std::optional<Difference> verify(const Model& model, const std::vector<Input>& inputs,
                                 const SessionOptions& options = {});

}  // namespace ocellus
