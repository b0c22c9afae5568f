#pragma once

#include "backends/opencl/emit/kernel.h"

namespace ocellus::opencl {

/// A kernel's tensors, numbered in order of use. In its text they are t0, t1 and so on; t0 is the
/// output. Its run-time sizes are s0, s1 and so on.
class KernelTensors {
 public:
  KernelTensors(const Program& program, TensorId output);

  /// The number of a tensor, which is added if it is new.
  int add(TensorId tensor);
  int add(PackedConstant constant);

  /// `expr` with each load made one of a numbered tensor, at one offset in its layout.
  Expr address(const Expr& expr);
  Expr output_offset(const Indices& indices) const;
  /// The outermost index of the output's element at such an offset.
  Expr output_row(const Expr& offset) const;

  /// The parameter that holds `value`, which depends on run-time sizes alone. It is added if it is
  /// new.
  std::string add_size(const Expr& value);
  /// A literal, or such a parameter.
  std::string spell(const Extent& extent);

  DataType type(int number) const { return types_[number]; }
  /// Whether it is only read, has f16 or f32, and lies in the pool or among the constants.
  bool can_be_image(int number) const;
  /// In elements.
  Extent size(int number) const;
  const std::vector<Argument>& arguments() const { return arguments_; }

  const std::vector<Expr>& sizes() const { return sizes_; }

 private:
  const Program& program_;
  TensorId output_;
  std::vector<Argument> arguments_;
  std::vector<DataType> types_;
  std::vector<Expr> sizes_;
};

}  // namespace ocellus::opencl
