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

/// What verify_kernels() has found.
struct Replay {
  std::size_t checked = 0;  ///< How many kernels were compared.
  /// False if the model reads back data, so that only the kernels before that were at hand.
  bool covers_model = true;
  /// The first kernel that differs, as a position in PlanInfo::kernels. The rest describes it.
  std::optional<std::size_t> kernel;
  std::vector<std::string> nodes;
  std::string schedule;
  double error = 0;  ///< As in a Difference.
};

/// Runs the model on the device one kernel at a time, and compares what each kernel writes with
/// what the interpreter makes of the same inputs. So an error does not carry over to later kernels,
/// and nothing is fused otherwise than in a run. With `kernel`, only that one is compared.
///
/// The inputs' sizes are compiled in. A kernel that takes no halves must agree as in fp32.
Replay verify_kernels(const Model& model, const std::vector<Input>& inputs,
                      const SessionOptions& options = {}, std::optional<std::size_t> kernel = {});

}  // namespace ocellus
