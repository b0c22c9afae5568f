// Makes an 8-bit model of a float one, from samples of its inputs.
#pragma once

#include <ocellus/session.h>

namespace ocellus {

/// Inputs like those that the model will meet. Each is asked for several times.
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
  /// hold a tenth of the weights, and a quarter of the arithmetic.
  double wanted_error = 0.02;
  SessionOptions session;  ///< For the runs that it makes.
  std::function<void(const QuantiseProgress&)> on_progress;
};

/// A convolution or a matrix product.
struct QuantisedLayer {
  std::string name;
  double error = 0;  ///< Of the model, if this layer alone is quantised.
  bool stays_float = false;
};

/// An error is the root mean square difference from the float model, over the standard deviation,
/// in the results of the last layers, on the samples.
struct Quantised {
  Model model;
  double error = 0;
  std::vector<QuantisedLayer> layers;  ///< The worst first.
};

/// The new model has the same inputs and outputs. Its layers have i8 weights with a scale for each
/// channel, and read u8 tensors.
Quantised quantise(const Model& model, const Samples& samples, const QuantiseOptions& options = {});

}  // namespace ocellus
