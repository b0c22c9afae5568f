// Run-time sizes as plain data: how to compute a plan's numbers from its arguments, and its guards.
#pragma once

#include <unordered_map>

#include "graph/primitives/sizes.h"

namespace ocellus {

/// The position of a number among the values that Formulas gives.
using Formula = int;

struct Formulas {
  struct Step {
    /// A Size is the argument `id`. The operands of any other only give their types.
    Expr operation;
    std::vector<Formula> operands;
  };
  struct Guard {
    Formula condition = 0;
    std::string text;  ///< Who needs it, and what it is.
  };

  std::vector<Step> steps;
  std::vector<Guard> guards;

  /// One for each step.
  std::vector<Scalar> evaluate(const std::vector<int64_t>& arguments) const;
  /// The first guard that these values fail, if any.
  const Guard* find_failure(const std::vector<Scalar>& values) const;
};

class FormulaWriter {
 public:
  explicit FormulaWriter(Formulas& formulas) : formulas_(formulas) {}

  Formula add(const Expr& value);
  Formula add(const Extent& extent) { return add(index(extent)); }
  std::vector<Formula> add(const Extents& extents);
  /// Call this last, when nothing more will be decided.
  void add_guards(const Sizes& sizes);

 private:
  Formulas& formulas_;
  std::unordered_map<Expr, Formula, Expr::Hasher> known_;
};

}  // namespace ocellus
