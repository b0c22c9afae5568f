#pragma once

#include "backends/opencl/emit/fast_math.h"
#include "backends/opencl/emit/kernel_tensors.h"
#include "backends/opencl/emit/source.h"
#include "graph/primitives/cost.h"

namespace ocellus::opencl {

/// Whether it is a small Map, and so many others write its output that compiling each would be
/// slow.
bool is_one_of_many_copies(const Work& work);

/// A kernel while it is being written.
struct Draft {
  explicit Draft(const Work& work)
      : tensors(work.program, work.primitive.output),
        has_fast_math(allows_fast_math(work)),
        corrects_quotients(must_correct_quotients(work)),
        has_ptx(work.target.device.ptx.is_available),
        has_cpu_style(work.target.has_cpu_style()),
        has_loose_tensors(work.target.takes_loose_tensors()),
        passes_scales(work.target.shares_functions() && is_quantised(work.primitive)),
        passes_offsets(is_one_of_many_copies(work)),
        watch(work.primitive.watch) {}

  /// One that depends on run-time sizes is no constant expression in the kernel.
  void define(std::initializer_list<std::pair<std::string_view, Extent>> constants);
  /// Defines GROUP_SIZE, PARAMETERS and TENSORS, and appends the .cl `files`, which may use every
  /// macro and function that has been written.
  Kernel finish(std::initializer_list<std::string_view> files, const Extent& groups,
                std::string description);

  Source source;
  KernelTensors tensors;
  Needs needs;
  bool has_fast_math;
  bool corrects_quotients;
  bool has_ptx;
  bool has_cpu_style;
  bool has_loose_tensors;
  /// Scales and zero points are arguments, so that layers which differ only in those share a
  /// function.
  bool passes_scales;
  /// Likewise the offsets of its loads and stores, for the parts of a long concat.
  bool passes_offsets;
  std::optional<RangeWatch> watch;
  /// While it is set, vectors of four are read through images wherever they can be.
  bool reads_images = false;
  bool multiplies_halves = false;
};

/// A count for a kernel's description, which holds at every size.
inline std::string in_words(const Extent& count) {
  return count.is_fixed() ? std::to_string(count.present()) : "n";
}

}  // namespace ocellus::opencl
