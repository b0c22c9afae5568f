#pragma once

#include <ocellus/device.h>
#include <ocellus/model.h>

namespace ocellus {

struct Input {
  std::string name;
  TensorView tensor;
};

/// A run's results, in the model's order. They stay valid whatever the session does next.
class Outputs {
 public:
  const Tensor& operator[](std::string_view name) const;
  const Tensor& operator[](std::size_t position) const;
  std::size_t size() const { return tensors_.size(); }
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

 private:
  friend class Session;
  Outputs(Model model, std::vector<Tensor> tensors)
      : model_(std::move(model)), tensors_(std::move(tensors)) {}

  Model model_;
  std::vector<Tensor> tensors_;
};

struct KernelInfo {
  std::string kind;                    ///< "map", "reduce", "contract" or "special".
  std::vector<std::string> nodes;      ///< The nodes fused into it, by name.
  std::vector<std::string> operators;  ///< The operator of each.
  Shape shape;                         ///< Of the tensor that it writes, or writes a part of.
  std::string schedule;
  double operations = 0;  ///< An estimate of its arithmetic.
};

/// How a model runs for one set of input shapes.
struct PlanInfo {
  std::vector<KernelInfo> kernels;  ///< In launch order.
  std::vector<TensorInfo> outputs;  ///< With every extent fixed.
  std::int64_t pool_bytes = 0;
  std::int64_t peak_live_bytes = 0;  ///< The least that the pool could be.
};

/// Milliseconds, one for each run.
struct Timings {
  std::vector<double> latency_ms;         ///< From host inputs to host outputs.
  std::vector<double> device_latency_ms;  ///< With inputs and outputs left on the device.
};

/// A model on one device. It keeps a compiled plan for each set of input shapes that it meets.
/// Calls from several threads take turns.
class Session {
 public:
  explicit Session(Model model, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Plans and compiles ahead of the first run. An input whose shape is fixed may be left out.
  PlanInfo prepare(const InputShapes& shapes = {});
  Outputs run(const std::vector<Input>& inputs);

  /// The plan for these inputs. Unlike prepare(), it copes with shapes that depend on values, by
  /// running as much as it takes to learn them.
  PlanInfo plan(const std::vector<Input>& inputs);
  /// Warms up, then times `runs` runs of each kind.
  Timings benchmark(const std::vector<Input>& inputs, int runs);
  /// The median milliseconds of each of plan(inputs)'s kernels, by the device's clock.
  std::vector<double> profile(const std::vector<Input>& inputs, int runs);

  const DeviceInfo& device() const;
  SessionCounters counters() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ocellus
