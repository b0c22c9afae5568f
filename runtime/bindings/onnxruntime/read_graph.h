// From ONNX Runtime's view of a graph to Ocellus's. What Ocellus lacks throws an Error.
#pragma once

#include "graph/model/graph.h"
#include "runtime/bindings/onnxruntime/api.h"

namespace ocellus::provider {

/// Its inputs, and what its subgraphs take from around it.
std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node);

/// A shape without axes is left open, since ONNX Runtime gives an unknown one so too.
TensorInfo read_info(Ort::ConstValueInfo value);

TensorView view_of(Ort::ConstValue value);

/// A tensor with elements of its own, also where `view` is a borrowed one.
Tensor copy_of(const TensorView& view);

/// The elements of an initialiser, which stay ONNX Runtime's. Those of 4 bits become bytes.
Tensor borrow_initialiser(Ort::ConstValueInfo value);

/// The nodes as a graph of their own, without outputs. Its inputs and its constants are what they
/// read from elsewhere. The constants of the outermost graph are borrowed.
Graph read_nodes(const std::vector<Ort::ConstNode>& nodes);

}  // namespace ocellus::provider
