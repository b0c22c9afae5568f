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

/// In QDQ form. A layer that `stays_float` has its weights stored as f16, if they fit.
Graph with_quantised_layers(Graph graph, const std::vector<FloatLayer>& layers,
                            const ByteScales& scales, const std::vector<bool>& stays_float);

}  // namespace ocellus
