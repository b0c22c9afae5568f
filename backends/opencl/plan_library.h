// Finds a session the plan for a run: among those that it has loaded, in the cache, or by
// compiling.
#pragma once

#include "backends/opencl/compiler.h"
#include "backends/opencl/execute/executor.h"
#include "backends/opencl/plan_store.h"
#include "backends/opencl/tune/tuned_schedules.h"

namespace ocellus::opencl {

class PlanLibrary {
 public:
  PlanLibrary(const Compiler& compiler, Constants& constants, const TunedSchedules& tuned,
              Hash setting)
      : compiler_(compiler),
        constants_(constants),
        tuned_(tuned),
        store_(compiler.context.cache(), setting, compiler.digest) {}

  CompiledSegment find(const SegmentKey& key);
  /// With run-time sizes if the key has any, and the model and the device can take them.
  std::pair<Plan, Boundary> plan(const SegmentKey& key) const;
  /// Later runs look for their plans anew.
  void forget() { open_.clear(); }

 private:
  /// A plan with run-time sizes, for as long as some executor uses it.
  struct OpenPlan {
    Hash kind;
    StoredPlan stored;  ///< Without its sources and its text.
    std::weak_ptr<LoadedPlan> loaded;
  };
  /// One search, for one key.
  struct Search {
    const SegmentKey& key;
    Hash kind;  ///< Of all but the arguments.
    std::vector<int64_t> arguments;
    std::vector<std::string> refusals;  ///< Why each plan of that kind does not serve.

    /// The name in the cache of the kind's plan of this number.
    Hash class_name(size_t number) const { return HashBuilder().add(kind, number).finish(); }
    /// That of a plan for just these arguments.
    Hash exact_name() const;
  };

  std::optional<Layout> layout_for(const StoredPlan& stored, Search& search) const;
  bool is_current(const StoredPlan& stored) const;
  std::optional<CompiledSegment> load(PlanStore::Found found, Search& search);
  CompiledSegment compile(Search& search, std::optional<size_t> free_class);
  CompiledSegment compile(const std::pair<Plan, Boundary>& segment_plan, Search& search,
                          std::optional<size_t> free_class);
  std::pair<Plan, Boundary> plan(Lowered lowered) const;
  CompiledSegment start_using(StoredPlan stored, const BuiltProgram& program, Layout layout,
                              Hash kind);
  CompiledSegment segment_of(const StoredPlan& stored, std::shared_ptr<LoadedPlan> loaded,
                             Layout layout) const;

  const Compiler& compiler_;
  Constants& constants_;
  const TunedSchedules& tuned_;
  PlanStore store_;
  std::vector<OpenPlan> open_;
};

}  // namespace ocellus::opencl
