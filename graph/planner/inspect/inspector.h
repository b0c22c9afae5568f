// What happens between passes, as two variables of the environment ask. OCELLUS_VERIFY_IR=1 runs
// the verifier, and OCELLUS_DUMP_IR names a folder for the program's text.
#pragma once

#include <filesystem>

#include "graph/planner/inspect/verifier.h"

namespace ocellus {

/// Follows one program from its lowering to its plan.
class Inspector {
 public:
  Inspector();

  /// A fault's message names the pass.
  void after(std::string_view pass, const Program& program);
  void after(std::string_view pass, const Plan& plan);

 private:
  template <class Subject>
  void inspect(std::string_view pass, const Subject& subject);

  std::optional<Verifier> verifier_;
  std::filesystem::path folder_;  ///< Of this program alone. Empty for no dump.
  int passes_ = 0;
};

}  // namespace ocellus
