#include <ocellus/quantise.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/progress.h"
#include "runtime/model_access.h"
#include "runtime/quantise/box_changes.h"
#include "runtime/quantise/channel_errors.h"
#include "runtime/quantise/rewriter.h"

namespace ocellus {
namespace {

/// Each layer's effect is measured on so many samples at most.
constexpr size_t kTrialSamples = 6;
constexpr double kFloatShareOfWeights = 0.1;
constexpr double kFloatShareOfWork = 0.25;

/// Roughly, as its source may be larger than its input.
double count_products(const Node& node, const FloatLayer& layer, const Shape& source) {
  const Shape& weights = layer.weights.shape();
  int64_t inputs = weights[layer.channel_axis == 0 ? 1 : 0];
  if (node.op == "Conv")
    inputs *= node.integer("group", 1) * element_count(node.integers("strides", Shape{}));
  return static_cast<double>(element_count(source)) / static_cast<double>(inputs) *
         static_cast<double>(element_count(weights));
}

/// The share of the boxes that were lost or added, with a score well above the threshold.
double changed_share(const std::optional<BoxChanges>& boxes) {
  if (!boxes || boxes->lost + boxes->added == 0) return 0;
  return static_cast<double>(boxes->lost + boxes->added - boxes->marginal) /
         static_cast<double>(boxes->kept + boxes->lost + boxes->added);
}

class Quantiser {
 public:
  Quantiser(const Model& model, const Samples& samples, const QuantiseOptions& options)
      : graph_(ModelAccess::graph(model)),
        samples_(samples),
        options_(options),
        layers_(find_float_layers(graph_)),
        work_(layers_.size()),
        comparison_(BoxComparison::of(graph_)) {
    if (layers_.empty()) {
      fail(ErrorCode::InvalidInput,
           "there is nothing to quantise: no convolution or matrix product has constant f32 "
           "weights and an input in float");
    }
    for (const FloatLayer& layer : layers_) {
      if (!layer.is_last) continue;
      const Node& node = graph_.nodes[layer.node];
      last_results_.push_back(node.outputs[0]);
      spreads_.emplace_back(node.outputs[0], node.op.starts_with("Conv"));
    }
    compared_ = last_results_;
    if (!comparison_) return;
    for (const std::string& name : comparison_->outputs())
      if (std::ranges::count(compared_, name) == 0) compared_.push_back(name);
  }

  Quantised run() {
    calibrate();
    Session trials = open(with_switches(graph_, layers_, scales_), compared_);
    const std::vector<ChannelErrors> errors = measure_layers(trials);
    std::vector<LayerForm> forms = choose_forms(errors, options_.wanted_error);
    Quantised result = make_model(forms, trials);
    // A few cells decide on a detector's boxes, so it can lose them with a small error in all
    // cells.
    if (const double changed = changed_share(result.boxes); changed > options_.wanted_error) {
      if (std::vector<LayerForm> safest = choose_forms(errors, 0); safest != forms) {
        if (Quantised other = make_model(safest, trials); changed_share(other.boxes) < changed) {
          forms = std::move(safest);
          result = std::move(other);
        }
      }
    }
    for (size_t i = 0; i < layers_.size(); ++i)
      result.layers.push_back({graph_.nodes[layers_[i].node].label(),
                               std::sqrt(errors[i].squared_error()), forms[i] != LayerForm::Bytes,
                               errors[i].worst()});
    std::ranges::stable_sort(result.layers, std::greater(), &QuantisedLayer::error);
    return result;
  }

 private:
  using Sample = std::map<std::string, Tensor>;

  Session open(Graph graph, const std::vector<std::string>& outputs,
               std::optional<Precision> precision = {}) const {
    graph.outputs.clear();
    for (const std::string& name : outputs) graph.outputs.push_back({name});
    SessionOptions options = options_.session;
    options.precision = precision.value_or(options.precision);
    // One tier runs all the samples, so that the scales do not depend on when a compile ends.
    if (options.device.empty() && !options.queue) options.device = "host";
    options.wait_for_device = true;
    return Session(ModelAccess::make(std::move(graph)), options);
  }

  void report(std::string_view stage, size_t done, size_t total) const {
    activity_.note(fmt::format("{}, {} of {}", stage, done, total));
    if (options_.on_progress) options_.on_progress({stage, done, total});
  }

  /// A model that keeps state meets the samples as the frames of one stream.
  static Outputs run_on(Session& session, const Sample& sample) {
    std::vector<Input> inputs;
    for (const auto& [name, tensor] : sample) inputs.push_back({name, tensor});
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
    Graph graph = graph_;
    const std::vector<std::string> squares = add_squared_layers(graph, layers_);
    std::set<std::string> names(squares.begin(), squares.end());
    names.insert(last_results_.begin(), last_results_.end());
    for (const auto& [name, histogram] : histograms) names.insert(name);
    // Squares would overflow halves.
    Session session = open(graph, {names.begin(), names.end()}, Precision::Fp32);
    for (size_t number = 0; number < samples_.count; ++number) {
      report("measuring ranges", number, samples_.count);
      in_context(fmt::format("sample {}", number), [&] {
        const Outputs outputs = run_on(session, samples_.get(number));
        for (auto& [name, histogram] : histograms) {
          if (!histogram.add(outputs[name].values<float>()))
            fail(ErrorCode::InvalidInput, "tensor '{}' is not finite", name);
        }
        for (size_t i = 0; i < spreads_.size(); ++i)
          spreads_[i].add(outputs[last_results_[i]], outputs[squares[i]]);
        for (size_t i = 0; i < layers_.size(); ++i) {
          work_[i] += count_products(graph_.nodes[layers_[i].node], layers_[i],
                                     outputs[layers_[i].source()].shape());
        }
      });
    }
    for (const auto& [name, histogram] : histograms) scales_[name] = histogram.best_scale();
  }

  std::vector<ChannelErrors> measure_layers(Session& trials) const {
    const size_t count = std::min(samples_.count, kTrialSamples);
    std::vector<ChannelErrors> errors(layers_.size(), ChannelErrors(spreads_));
    std::vector<Sample> samples;
    std::vector<Outputs> expected;
    for (size_t trial = 0; trial < count; ++trial) {
      samples.push_back(samples_.get(trial * samples_.count / count));
      expected.push_back(run_trial(trials, samples.back(), {}));
    }
    for (size_t i = 0; i < layers_.size(); ++i) {
      trials.reset_state();
      for (size_t trial = 0; trial < count; ++trial) {
        report("trying each layer", i * count + trial, count * layers_.size());
        errors[i].add(run_trial(trials, samples[trial], i), expected[trial]);
      }
    }
    return errors;
  }

  /// The layers' errors are independent, so their squares add up.
  std::vector<LayerForm> choose_forms(const std::vector<ChannelErrors>& measured,
                                      double wanted_error) const {
    std::vector<LayerForm> forms;
    std::vector<double> errors;
    for (const ChannelErrors& own : measured) {
      const bool is_lossy = own.worst().error > std::max(kLostChannelError, wanted_error);
      forms.push_back(is_lossy ? LayerForm::Floats : LayerForm::Bytes);
      errors.push_back(is_lossy ? 0 : own.squared_error());
    }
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

    double error = std::accumulate(errors.begin(), errors.end(), 0.0);
    double size_left = 1;
    double work_left = 1;
    for (size_t i = 0; i < layers_.size(); ++i) {
      if (forms[i] == LayerForm::Bytes) continue;
      size_left -= sizes[i];
      work_left -= work[i];
    }
    for (const size_t i : order) {
      if (error <= std::pow(wanted_error, 2)) break;
      if (forms[i] != LayerForm::Bytes || sizes[i] > size_left || work[i] > work_left) continue;
      forms[i] = LayerForm::Halves;
      size_left -= sizes[i];
      work_left -= work[i];
      error -= errors[i];
    }
    return forms;
  }

  /// With its errors on all samples.
  Quantised make_model(const std::vector<LayerForm>& forms, Session& trials) const {
    const Graph graph = with_quantised_layers(graph_, layers_, scales_, forms);
    Session quantised = open(graph, compared_);
    std::optional<BoxComparison> boxes = comparison_;
    ChannelErrors errors(spreads_);
    trials.reset_state();
    for (size_t number = 0; number < samples_.count; ++number) {
      report("checking the result", number, samples_.count);
      const Sample sample = samples_.get(number);
      const Outputs actual = run_on(quantised, sample), expected = run_trial(trials, sample, {});
      errors.add(actual, expected);
      if (boxes) boxes->add(actual, expected);
    }
    Quantised result{
        ModelAccess::make(graph), std::sqrt(errors.squared_error()), {}, errors.worst()};
    if (boxes) result.boxes = boxes->changes();
    return result;
  }

  const Graph& graph_;
  const Samples& samples_;
  const QuantiseOptions& options_;
  std::vector<FloatLayer> layers_;
  std::vector<std::string> last_results_;
  std::vector<ChannelSpreads> spreads_;      ///< Of those.
  std::vector<double> work_;                 ///< Roughly each layer's products, over all samples.
  std::optional<BoxComparison> comparison_;  ///< Of a detector, with no samples yet.
  std::vector<std::string> compared_;        ///< The last results, and then a detector's outputs.
  ByteScales scales_;
  mutable Activity activity_{"quantising"};
};

}  // namespace

Quantised quantise(const Model& model, const Samples& samples, const QuantiseOptions& options) {
  if (samples.count == 0 || !samples.get)
    fail(ErrorCode::InvalidInput, "quantising needs at least one sample of the model's inputs");
  // Only a second frame meets a state that the first has left.
  if (samples.count == 1 && model.operator_counts().contains("ocellus.KeepState"))
    return quantise(model, {2, [&](size_t) { return samples.get(0); }}, options);
  return Quantiser(model, samples, options).run();
}

}  // namespace ocellus
