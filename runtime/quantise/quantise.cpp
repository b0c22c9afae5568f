#include <ocellus/quantise.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/base/fail.h"
#include "runtime/model_access.h"
#include "runtime/quantise/rewriter.h"

namespace ocellus {
namespace {

/// Each layer's effect is measured on so many samples at most.
constexpr size_t kTrialSamples = 6;
constexpr double kFloatShareOfWeights = 0.1;
constexpr double kFloatShareOfWork = 0.25;

/// The mean square of the differences over the variance, averaged over the tensors.
double squared_error(const Outputs& actual, const Outputs& expected) {
  double total = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::span<const float> theirs = expected[i].values<float>();
    const std::span<const float> ours = actual[i].values<float>();
    if (ours.size() != theirs.size()) return 1;
    const double mean =
        std::accumulate(theirs.begin(), theirs.end(), 0.0) / static_cast<double>(theirs.size());
    double error = 0;
    double variance = 0;
    for (size_t at = 0; at < ours.size(); ++at) {
      error += std::pow(ours[at] - theirs[at], 2);
      // A single score has no spread.
      variance += std::pow(theirs[at] - (theirs.size() > 1 ? mean : 0), 2);
    }
    total += variance > 0 ? error / variance : 0;
  }
  return total / static_cast<double>(expected.size());
}

/// Roughly, as its source may be larger than its input.
double count_products(const Node& node, const FloatLayer& layer, const Shape& source) {
  const Shape& weights = layer.weights.shape();
  int64_t inputs = weights[layer.channel_axis == 0 ? 1 : 0];
  if (node.op == "Conv")
    inputs *= node.integer("group", 1) * element_count(node.integers("strides", Shape{}));
  return static_cast<double>(element_count(source)) / static_cast<double>(inputs) *
         static_cast<double>(element_count(weights));
}

class Quantiser {
 public:
  Quantiser(const Model& model, const Samples& samples, const QuantiseOptions& options)
      : graph_(ModelAccess::graph(model)),
        samples_(samples),
        options_(options),
        layers_(find_float_layers(graph_)),
        work_(layers_.size()) {
    if (layers_.empty()) {
      fail(ErrorCode::InvalidInput,
           "there is nothing to quantise: no convolution or matrix product has constant f32 "
           "weights and an input in float");
    }
    for (const FloatLayer& layer : layers_) {
      if (layer.is_last) last_results_.push_back(graph_.nodes[layer.node].outputs[0]);
    }
  }

  Quantised run() {
    calibrate();
    Session trials = open(with_switches(graph_, layers_, scales_), last_results_);
    const std::vector<double> errors = measure_layers(trials);
    const std::vector<bool> stays_float = choose_float_layers(errors);
    const Graph graph = with_quantised_layers(graph_, layers_, scales_, stays_float);
    Quantised result{ModelAccess::make(graph), measure_model(open(graph, last_results_), trials)};
    for (size_t i = 0; i < layers_.size(); ++i)
      result.layers.push_back(
          {graph_.nodes[layers_[i].node].label(), std::sqrt(errors[i]), stays_float[i]});
    std::ranges::stable_sort(result.layers, std::greater(), &QuantisedLayer::error);
    return result;
  }

 private:
  using Sample = std::map<std::string, Tensor>;

  Session open(Graph graph, const std::vector<std::string>& outputs) const {
    graph.outputs.clear();
    for (const std::string& name : outputs) graph.outputs.push_back({name});
    return Session(ModelAccess::make(std::move(graph)), options_.session);
  }

  void report(std::string_view stage, size_t done, size_t total) const {
    if (options_.on_progress) options_.on_progress({stage, done, total});
  }

  static Outputs run_on(Session& session, const Sample& sample) {
    std::vector<Input> inputs;
    for (const auto& [name, tensor] : sample) inputs.push_back({name, tensor});
    session.reset_state();
    return session.run(inputs);
  }

  /// With one layer quantised, or with none.
  Outputs run_trial(Session& trials, Sample sample, std::optional<size_t> layer) const {
    std::vector<double> switches(layers_.size());
    if (layer) switches[*layer] = 1;
    sample.emplace(kSwitches, make_tensor(DataType::F32, {std::ssize(switches)}, switches));
    return run_on(trials, sample);
  }

  void calibrate() {
    std::map<std::string, Histogram> histograms;
    for (const FloatLayer& layer : layers_) histograms[layer.source()];
    std::vector<std::string> names;
    for (const auto& [name, histogram] : histograms) names.push_back(name);
    Session session = open(graph_, names);
    for (size_t number = 0; number < samples_.count; ++number) {
      report("measuring ranges", number, samples_.count);
      in_context(fmt::format("sample {}", number), [&] {
        const Outputs outputs = run_on(session, samples_.get(number));
        for (auto& [name, histogram] : histograms) {
          if (!histogram.add(outputs[name].values<float>()))
            fail(ErrorCode::InvalidInput, "tensor '{}' is not finite", name);
        }
        for (size_t i = 0; i < layers_.size(); ++i) {
          work_[i] += count_products(graph_.nodes[layers_[i].node], layers_[i],
                                     outputs[layers_[i].source()].shape());
        }
      });
    }
    for (const auto& [name, histogram] : histograms) scales_[name] = histogram.best_scale();
  }

  std::vector<double> measure_layers(Session& trials) const {
    const size_t count = std::min(samples_.count, kTrialSamples);
    std::vector<double> errors(layers_.size());
    for (size_t trial = 0; trial < count; ++trial) {
      const Sample sample = samples_.get(trial * samples_.count / count);
      const Outputs expected = run_trial(trials, sample, {});
      for (size_t i = 0; i < layers_.size(); ++i) {
        report("trying each layer", trial * layers_.size() + i, count * layers_.size());
        errors[i] +=
            squared_error(run_trial(trials, sample, i), expected) / static_cast<double>(count);
      }
    }
    return errors;
  }

  /// The layers' errors are independent, so their squares add up.
  std::vector<bool> choose_float_layers(const std::vector<double>& errors) const {
    const auto shares_of = [](std::vector<double> amounts, double allowed) {
      const double total = std::accumulate(amounts.begin(), amounts.end(), 0.0);
      for (double& amount : amounts) amount /= allowed * std::max(total, 1.0);
      return amounts;
    };
    std::vector<double> sizes;
    for (const FloatLayer& layer : layers_)
      sizes.push_back(static_cast<double>(layer.weights.bytes().size()));
    sizes = shares_of(sizes, kFloatShareOfWeights);
    const std::vector<double> work = shares_of(work_, kFloatShareOfWork);
    std::vector<size_t> order(layers_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t i) { return errors[i] / (sizes[i] + work[i]); });

    std::vector<bool> stays_float(layers_.size());
    double error = std::accumulate(errors.begin(), errors.end(), 0.0);
    double size_left = 1;
    double work_left = 1;
    for (const size_t i : order) {
      if (error <= std::pow(options_.wanted_error, 2)) break;
      if (sizes[i] > size_left || work[i] > work_left) continue;
      stays_float[i] = true;
      size_left -= sizes[i];
      work_left -= work[i];
      error -= errors[i];
    }
    return stays_float;
  }

  double measure_model(Session quantised, Session& trials) const {
    double total = 0;
    for (size_t number = 0; number < samples_.count; ++number) {
      report("checking the result", number, samples_.count);
      const Sample sample = samples_.get(number);
      total += squared_error(run_on(quantised, sample), run_trial(trials, sample, {}));
    }
    return std::sqrt(total / static_cast<double>(samples_.count));
  }

  const Graph& graph_;
  const Samples& samples_;
  const QuantiseOptions& options_;
  std::vector<FloatLayer> layers_;
  std::vector<std::string> last_results_;
  std::vector<double> work_;  ///< Roughly each layer's products, over all samples.
  ByteScales scales_;
};

}  // namespace

Quantised quantise(const Model& model, const Samples& samples, const QuantiseOptions& options) {
  if (samples.count == 0 || !samples.get)
    fail(ErrorCode::InvalidInput, "quantising needs at least one sample of the model's inputs");
  return Quantiser(model, samples, options).run();
}

}  // namespace ocellus
