#include "backends/opencl/check/comparison.h"

#include <algorithm>

#include "backends/difference.h"
#include "backends/opencl/check/cases.h"
#include "backends/opencl/compiler.h"
#include "backends/opencl/driver/process/wire.h"
#include "backends/opencl/execute/executor.h"
#include "graph/base/fail.h"
#include "graph/interpreter/evaluate.h"

namespace ocellus::opencl {

template <class Archive>
void serialize(Archive& archive, FamilyOutcome& outcome) {
  auto& [family, precision, passed, error, problem] = outcome.check;
  archive(family, precision, passed, error, problem, outcome.is_verdict);
}

namespace {

/// The cases of several families, in one graph. Each is there twice. A case is small, and gets the
/// schedule of a small layer, so its second copy is scheduled as if it filled the device.
class Cases {
 public:
  Cases(const Target& target, const std::vector<std::string>& names) : target_(target) {
    for (const std::string& name : names) {
      for (const unsigned copy : {0U, 1U}) {
        add_case(sample_, name, target, copy);
        is_second_copy_.resize(sample_.graph.nodes.size(), copy == 1);
      }
      family_of_node_.resize(sample_.graph.nodes.size(), name);
      family_of_output_.resize(sample_.graph.outputs.size(), name);
    }
    lowered_ = lower(sample_.graph, sample_.shapes()).program;
    DeviceTraits traits = traits_of(target);
    traits.fuses_attention = true;  // Any device does so for more tokens than a case has.
    plan_ = make_plan(lowered_, traits);
  }

  /// Whether the family gets a part of its own case.
  bool uses(const std::string& family) const {
    return std::ranges::any_of(plan_.program.primitives, [&](const Primitive& primitive) {
      return owner_of(primitive) == family && schedule_for(primitive).family == family;
    });
  }

  void run(Context& context) {
    const GraphDigest digest(sample_.graph);
    const auto [compiled, programs] = Compiler{context, target_, sample_.graph, digest}.compile(
        plan_, [&](const Work& work) { return schedule_for(work.primitive); });
    Constants constants(context);
    const auto loaded = std::make_shared<LoadedPlan>(context, constants, compiled, programs);
    Executor executor(context, loaded,
                      std::make_shared<Layout>(std::get<Layout>(
                          lay_out(compiled, {}, target_.device.memory.max_buffer_bytes))));
    // New memory may hold an earlier check's right results, and so hide an output that is not
    // written.
    loaded->staging.latest().send_zeros();
    loaded->takes_loans = false;
    const std::vector<Tensor>& inputs = sample_.inputs;
    const std::vector<Sink> sinks(compiled.ports.size() - compiled.input_count);
    actual_ = executor.start({inputs.begin(), inputs.end()}, sinks, false)->wait();
    expected_ = evaluate(lowered_, {inputs.begin(), inputs.end()});
  }

  FamilyCheck judge(const std::string& family) const {
    FamilyCheck check{.family = family, .precision = target_.precision, .passed = true};
    for (size_t i = 0; i < family_of_output_.size(); ++i) {
      if (family_of_output_[i] != family) continue;
      const double error = largest_difference(actual_[i].value(), expected_[i]);
      check.error = std::max(check.error, error);
      if (error <= allowed_in(expected_[i].type())) continue;
      check.passed = false;
      check.problem = is_float(expected_[i].type())
                          ? fmt::format("its results are wrong by {:.3g}%", 100 * error)
                          : fmt::format("its integers are wrong by {}", error);
    }
    return check;
  }

 private:
  std::string owner_of(const Primitive& primitive) const {
    return primitive.nodes.empty() ? "" : family_of_node_[primitive.nodes[0]];
  }

  KernelSchedule schedule_for(const Primitive& primitive) const {
    Target forced = target_;
    forced.forced_family = owner_of(primitive);
    const Work work{plan_.program, primitive, forced};
    KernelSchedule first = rank_schedules(work, 1)[0];
    if (first.family != forced.forced_family || !is_second_copy_[primitive.nodes[0]]) return first;
    forced.device.compute_units = 1;
    for (const KernelSchedule& other : rank_schedules(work, 2)) {
      if (other.family == first.family && other != first) return other;
    }
    return first;
  }

  double allowed_in(DataType type) const {
    // A byte may have been rounded from a float. Wider integers are positions and counts.
    if (!is_float(type)) return size_of(type) == 1 ? 1 : 0;
    return target_.precision == Precision::Fp32 ? 1e-4 : 1e-2;
  }

  const Target& target_;
  SampleGraph sample_;
  std::vector<std::string> family_of_node_;
  std::vector<bool> is_second_copy_;  ///< For each node.
  std::vector<std::string> family_of_output_;
  Program lowered_;
  Plan plan_;
  Results actual_;
  std::vector<Tensor> expected_;
};

std::vector<FamilyOutcome> check_together(Context& context, const Target& target,
                                          const std::vector<std::string>& names) {
  std::vector<FamilyOutcome> outcomes;
  try {
    Cases cases(target, names);
    cases.run(context);
    for (const std::string& name : names) outcomes.push_back({cases.judge(name)});
  } catch (const Error& error) {
    // A device that cannot even run a map is short of something.
    const bool stops_maps = names == std::vector<std::string>{"map"} &&
                            dynamic_cast<const DriverError*>(&error) != nullptr;
    if (stops_maps || hits_every_kernel(error)) throw;
    for (const std::string& name : names) {
      outcomes.push_back(
          {{.family = name, .precision = target.precision, .problem = error.what()}, false});
    }
  }
  return outcomes;
}

std::string run_check(Context& context, const std::string& job) {
  std::string target;
  std::vector<std::string> names;
  from_wire(job, target, names);
  return to_wire(check_together(context, target_from_wire(target, context.device().info), names));
}

/// For each group, an outcome for each of its families.
std::vector<std::vector<FamilyOutcome>> check_groups(
    Context& context, const Target& target, const std::vector<std::vector<std::string>>& groups) {
  std::vector<std::string> jobs;
  for (const auto& names : groups) jobs.push_back(to_wire(target_to_wire(target), names));
  std::vector<std::vector<FamilyOutcome>> outcomes(groups.size());
  context.run_jobs(kCheckTask, jobs, [&](size_t i, const std::string& output) {
    from_wire(output, outcomes[i]);
    return std::ranges::all_of(outcomes[i], [](const auto& each) { return each.check.passed; });
  });
  return outcomes;
}

}  // namespace

const Task kCheckTask = {"checking kernels", std::chrono::minutes(30), run_check};

bool can_check(const Target& target, const std::string& family) {
  return Cases(target, {family}).uses(family);
}

std::vector<FamilyOutcome> check_families(Context& context, const Target& target,
                                          const std::vector<std::string>& names) {
  std::vector<std::string> usable = names;
  std::erase_if(usable, [&](const std::string& name) { return !can_check(target, name); });
  // Each program has a cost of its own, so a process gets two families or more.
  const auto count = static_cast<size_t>(std::min(ceil_div(std::ssize(usable), int64_t{2}),
                                                  most_compiler_processes(context.device())));
  std::vector<std::vector<std::string>> groups(count);
  for (size_t i = 0; i < usable.size(); ++i) groups[i % count].push_back(usable[i]);
  const auto together = check_groups(context, target, groups);

  // One kernel can keep a whole program from building, or write over another's tensors.
  std::vector<FamilyOutcome> outcomes;
  std::vector<size_t> doubted;
  std::vector<std::vector<std::string>> alone;
  for (size_t i = 0; i < usable.size(); ++i) {
    outcomes.push_back(together[i % count][i / count]);
    if (outcomes[i].check.passed || groups[i % count].size() == 1) continue;
    doubted.push_back(i);
    alone.push_back({usable[i]});
  }
  const auto again = check_groups(context, target, alone);
  for (size_t i = 0; i < doubted.size(); ++i) outcomes[doubted[i]] = again[i][0];
  return outcomes;
}

}  // namespace ocellus::opencl
