// Makes an 8-bit model of a float one, from samples of its inputs.
#pragma once

#include <ocellus/session.h>

namespace ocellus {

/// Inputs like those that the model will meet. Each is asked for several times. A model that keeps
/// state runs them in order, as one stream.
struct Samples {
  std::size_t count = 0;
  std::function<std::map<std::string, Tensor>(std::size_t number)> get;
};

struct QuantiseProgress {
  std::string_view stage;
  std::size_t done = 0;
  std::size_t total = 0;
};

struct QuantiseOptions {
  /// Layers stay in float, the worst first, until the error is expected to be below this. They may
  /// hold a tenth of the weights, and a quarter of the arithmetic. Beyond that, a layer stays in
  /// float if it alone would put a channel off by more than 0.25, and by more than this. If a
  /// detector then loses or adds more than this share of its boxes, all that may stay in float
  /// does.
  double wanted_error = 0.02;
  SessionOptions session;  ///< For the runs that it makes.
  std::function<void(const QuantiseProgress&)> on_progress;
};

/// The root mean square difference from the float model in one channel of a last layer's result,
/// over that channel's own spread, on the samples.
struct ChannelError {
  std::string tensor;
  std::int64_t channel = 0;
  double error = 0;
};

/// A convolution or a matrix product.
struct QuantisedLayer {
  std::string name;
  double error = 0;  ///< Of the model, if this layer alone is quantised.
  bool stays_float = false;
  ChannelError worst_channel;  ///< If this layer alone is quantised.
};

/// A detector's boxes against those of the float detector, over all samples. A box is kept if the
/// other detector has one of its class with an intersection over union of at least 0.5.
struct BoxChanges {
  std::int64_t kept = 0;
  std::int64_t lost = 0;
  std::int64_t added = 0;
  /// Those of the lost and the added whose score is within 0.1 of the threshold.
  std::int64_t marginal = 0;
  double overlap = 0;       ///< The mean intersection over union of those kept.
  double score_change = 0;  ///< The mean of how far their scores have moved, up or down.
};

/// An error is the root mean square difference from the float model, over the standard deviation,
/// in the results of the last layers, on the samples. A channel whose own error is over 0.25 counts
/// with that.
struct Quantised {
  Model model;
  double error = 0;
  std::vector<QuantisedLayer> layers;  ///< The worst first.
  ChannelError worst_channel;
  /// Of a detector. This says what it has lost, and `error` does not.
  std::optional<BoxChanges> boxes;
};

/// The new model has the same inputs and outputs. Its layers have i8 weights with a scale for each
/// channel, and read u8 tensors.
Quantised quantise(const Model& model, const Samples& samples, const QuantiseOptions& options = {});

}  // namespace ocellus
