// The verifier of the IR: what must hold of a Program after lowering and after every pass.
#pragma once

#include <set>
#include <stdexcept>

#include "graph/base/fail.h"
#include "graph/planner/inspect/index_search.h"
#include "graph/planner/plan.h"

namespace ocellus {

/// A fault of the compiler and not of the model, so it is no Error.
struct MalformedProgram : std::logic_error {
  using logic_error::logic_error;
};

/// Checks one program as the passes change it. Sizes are taken at their present values.
class Verifier {
 public:
  /// Each throws MalformedProgram at the first fault.
  void check(const Program& program);
  /// Checks only what a plan adds to its program: the launches and the pool.
  void check(const Plan& plan);

 private:
  IndexSearch search_;
  std::set<Hash> covering_;  ///< Lists of stores that are known to fill their tensor.
};

// The parts of Verifier::check().

/// Ids, ranks, types, the scope of variables, and the range of indices.
void check_form(const Program& program, IndexSearch& search);
/// Whatever an output depends on is written once and wholly, before the launch that reads it.
void check_data_flow(const Program& program, const std::vector<PlannedLaunch>& launches,
                     IndexSearch& search, std::set<Hash>& covering);

template <class... Args>
void ensure(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) throw MalformedProgram(fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `action`, and puts what `place` gives in front of any fault's message.
template <class Place, class Action>
void ensure_at(const Place& place, const Action& action) {
  try {
    action();
  } catch (const MalformedProgram& fault) {
    throw MalformedProgram(place() + ": " + fault.what());
  }
}

/// "primitive 3 (map, of nodes [4, 5])"
std::string describe_primitive(const Program& program, size_t position);

}  // namespace ocellus
