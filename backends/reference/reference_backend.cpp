// Runs the primitives as lowered, with no fusion and no pool, so that it checks both.
#include "backends/backend.h"
#include "graph/fail.h"
#include "graph/primitives/evaluate.h"

namespace ocellus {
namespace {

class ReferenceExecutable : public Executable {
 public:
  explicit ReferenceExecutable(Program program) : program_(std::move(program)) {}

  std::vector<Tensor> run(const std::vector<TensorView>& inputs,
                          const std::vector<HeldOutput>& held, size_t wanted) override {
    inputs_.clear();
    for (const TensorView& input : inputs) inputs_.emplace_back(input);
    for (const auto& [owner, position] : held) {
      inputs_.push_back(static_cast<const ReferenceExecutable*>(owner)->outputs_[position]);
    }
    run_resident();
    return {outputs_.begin(), outputs_.begin() + static_cast<std::ptrdiff_t>(wanted)};
  }

  void run_resident() override { outputs_ = evaluate(program_, {inputs_.begin(), inputs_.end()}); }

  std::vector<double> time_kernels() override {
    fail(ErrorCode::Unsupported, "the reference backend has no kernels to profile");
  }

  std::vector<std::string> schedules() const override {
    return {program_.primitives.size(), "interpreted"};
  }

 private:
  Program program_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

class ReferenceBackend : public Backend {
 public:
  const DeviceInfo& device() const override { return device_; }
  SessionCounters counters() const override { return {}; }
  Plan plan(Program program) const override { return make_unfused_plan(std::move(program)); }
  std::unique_ptr<Executable> compile(const Plan& plan) override {
    return std::make_unique<ReferenceExecutable>(plan.program);
  }

 private:
  DeviceInfo device_{.name = "reference", .kind = DeviceKind::Reference, .compute_units = 1};
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace ocellus
