// What a TFLite file's metadata says of its inputs and outputs.
#pragma once

#include "graph/import/tflite/file.h"

namespace ocellus::tflite {

/// Gives the graph's inputs their normalisation, and the graph its labels. Damaged metadata does
/// not keep LiteRT from running a file, and so only brings a warning.
void read_metadata(const File& file, int64_t subgraph, Graph& graph);

}  // namespace ocellus::tflite
