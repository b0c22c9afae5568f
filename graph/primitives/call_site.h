// Where a CustomCall finds its tensors. Its inputs are the program's own. Its outputs lie one after
// another in the one tensor that the primitive writes.
#pragma once

#include "graph/model/definition.h"
#include "graph/primitives/program.h"

namespace ocellus {

/// The first of a CustomCall's numbers.
enum CallNumber : std::uint8_t {
  kCallSamples,  ///< The user's code sees one at a time.
  kCallItems,    ///< Of a kernel, in each sample.
};

/// One tensor, as the user's code sees it.
struct CallTensor {
  std::string name;
  DataType type = DataType::F32;
  bool stands_for_halves = false;  ///< It is f16 in the graph.
  /// Its place among the call's inputs. An output has none, and nor has an input without elements.
  std::optional<size_t> input;
  int64_t unit_bytes = 1;  ///< Of an element of the tensor in which it lies.
  /// Among the call's numbers: its offset and the step from one sample to the next, in those units,
  /// and then its shape.
  size_t first_number = 0;
  size_t rank = 0;

  size_t offset_at() const { return first_number; }
  size_t step_at() const { return first_number + 1; }
  size_t extent_at(size_t axis) const { return first_number + 2 + axis; }
};

struct CallSite {
  std::string node;  ///< For messages.
  std::shared_ptr<const CustomOperator> custom;
  AttributeValues attributes;
  std::vector<CallTensor> inputs;
  std::vector<CallTensor> outputs;
  /// The shape rule's names. A size is a position among the call's numbers.
  std::map<std::string, size_t> sizes;
  std::map<std::string, DataType> types;
  /// If the call has an input at this place, that is an i32: how many samples are live.
  size_t count_input = 0;
};

/// Makes it run for each sample of `output`, which has their axis already.
void call_for_each_sample(CustomCall& call, const Program& program, TensorId output);

}  // namespace ocellus
