#include "graph/interpreter/call_function.h"

#include <algorithm>

#include "graph/base/call_limits.h"
#include "graph/base/fail.h"

namespace ocellus {
namespace {

std::vector<Tensor> results_of_function(const CallSite& site, const std::vector<Tensor>& inputs) {
  try {
    return site.custom->function(inputs, site.attributes);
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    fail(ErrorCode::InvalidInput, "{}: its function failed: {}", site.node, error.what());
  } catch (...) {
    if (!std::current_exception()) throw;  // The thread is being ended.
    fail(ErrorCode::InvalidInput, "{}: its function threw what is no std::exception", site.node);
  }
}

Tensor checked_result(const CallSite& site, const CallTensor& output, const Shape& shape,
                      const Tensor& given) {
  const bool gives_halves = output.stands_for_halves && given.type() == DataType::F16;
  if (given.shape() != shape || (given.type() != output.type && !gives_halves)) {
    fail(ErrorCode::InvalidInput, "{}: output '{}' must be {} {}, but its function gave {} {}",
         site.node, output.name, name_of(output.type), to_string(shape), name_of(given.type()),
         to_string(given.shape()));
  }
  return gives_halves ? make_tensor(output.type, shape, to_doubles(given)) : given;
}

}  // namespace

void call_function(const CallSite& site, const Shape& numbers, const CallMemory& memory) {
  const auto shape_of = [&](const CallTensor& tensor) {
    const std::span extents = std::span(numbers).subspan(tensor.extent_at(0), tensor.rank);
    return Shape(extents.begin(), extents.end());
  };
  std::int32_t live = INT32_MAX;
  if (memory.inputs > site.count_input)
    memory.read(site.count_input, 0, std::as_writable_bytes(std::span(&live, 1)));
  for (int64_t sample = 0; sample < std::min<int64_t>(numbers[kCallSamples], live); ++sample) {
    const auto offset_of = [&](const CallTensor& tensor) {
      return (numbers[tensor.offset_at()] + sample * numbers[tensor.step_at()]) * tensor.unit_bytes;
    };
    // Copies, since the function may keep them.
    std::vector<Tensor> inputs;
    for (const CallTensor& input : site.inputs) {
      const NewTensor copy = allocate(input.type, shape_of(input));
      if (input.input)
        memory.read(*input.input, offset_of(input), {copy.data, copy.tensor.bytes().size()});
      inputs.push_back(copy.tensor);
    }
    const std::vector<Tensor> results = results_of_function(site, inputs);
    if (results.size() != site.outputs.size()) {
      fail(ErrorCode::InvalidInput, "{}: its function must give {} output(s), but gave {}",
           site.node, site.outputs.size(), results.size());
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const CallTensor& output = site.outputs[i];
      const Tensor result = checked_result(site, output, shape_of(output), results[i]);
      if (result.size() > 0) memory.write(offset_of(output), result.bytes());
    }
  }
}

Step prepare_custom_call(Interpreter& interpreter, const CustomCall& call, TensorId output) {
  if (!call.site->custom->function) {
    fail(ErrorCode::Unsupported,
         "{} has only a kernel, and so needs an OpenCL device: to run it on the host or the "
         "reference backend, give its operator a function too",
         call.site->node);
  }
  std::vector<RunExtent> extents;
  for (const Extent& number : call.numbers) extents.push_back(interpreter.extent(number));
  const CallMemory memory{
      call.inputs.size(),
      [&interpreter, inputs = call.inputs](size_t input, int64_t offset,
                                           std::span<std::byte> into) {
        std::copy_n(interpreter.elements(inputs[input]) + offset, into.size(), into.data());
      },
      [&interpreter, output](int64_t offset, std::span<const std::byte> from) {
        std::copy_n(from.data(), from.size(), interpreter.output(output) + offset);
      }};
  return [site = call.site, extents, memory] {
    Shape numbers;
    for (const RunExtent extent : extents) numbers.push_back(*extent);
    call_function(*site, numbers, memory);
  };
}

}  // namespace ocellus
