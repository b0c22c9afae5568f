// Graphs in which layers are quantised.
#pragma once

#include "runtime/quantise/float_layers.h"
#include "runtime/quantise/histogram.h"

namespace ocellus {

/// By the layers' sources.
using ByteScales = std::map<std::string, ByteScale>;

/// The further input of with_switches: f32, with a 1 for each layer that is to be quantised.
constexpr std::string_view kSwitches = "quantised/switches";

/// In float, but a layer that is switched on has its input and weights rounded as they would be.
/// One compile then serves to measure every layer's effect.
Graph with_switches(Graph graph, const std::vector<FloatLayer>& layers, const ByteScales& scales);

/// Adds a copy of each last layer that sums the squares of its products, and gives their results.
std::vector<std::string> add_squared_layers(Graph& graph, const std::vector<FloatLayer>& layers);

enum class LayerForm : std::uint8_t {
  Bytes,
  Halves,  ///< In float, with its weights stored as f16 if they fit.
  Floats,
};

/// In QDQ form.
Graph with_quantised_layers(Graph graph, const std::vector<FloatLayer>& layers,
                            const ByteScales& scales, const std::vector<LayerForm>& forms);

}  // namespace ocellus
