#include "graph/base/tensors.h"
#include "runtime/bindings/python/native.h"
#include "runtime/option_names.h"

namespace ocellus::python {

nb::object to_text(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

std::vector<Input> to_inputs(const Arrays& arrays) {
  std::vector<Input> inputs;
  for (const auto& [name, type, array] : arrays) {
    Shape shape;
    Strides strides;
    for (size_t axis = 0; axis < array.ndim(); ++axis) {
      shape.push_back(static_cast<int64_t>(array.shape(axis)));
      strides.push_back(array.stride(axis) * static_cast<int64_t>(array.itemsize()));
    }
    inputs.push_back(
        {name, TensorView(parse_data_type(type).value(), array.data(), shape, strides)});
  }
  return inputs;
}

nb::tuple describe_tensor(const Tensor& tensor) {
  return nb::make_tuple(to_text(name_of(tensor.type())), tensor.shape(),
                        to_bytes(tensor, const_cast<void*>(tensor.data()), tensor.bytes().size()));
}

nb::list describe(const std::vector<TensorInfo>& tensors) {
  nb::list list;
  for (const TensorInfo& tensor : tensors) {
    nb::list shape;
    for (const auto& [size, name] : tensor.shape.value_or(std::vector<Dimension>()))
      shape.append(size ? nb::cast(*size) : name.empty() ? nb::none() : to_text(name));
    list.append(nb::make_tuple(to_text(tensor.name), to_text(name_of(tensor.type)),
                               tensor.shape ? nb::object(shape) : nb::none(), tensor.scale,
                               tensor.zero_point, tensor.mean, tensor.std));
  }
  return list;
}

nb::tuple describe_device(const DeviceInfo& device) {
  constexpr std::array<std::string_view, 5> kKinds = {"gpu", "cpu", "other", "reference", "host"};
  return nb::make_tuple(to_text(device.name), to_text(name_in(kKinds, device.kind)),
                        to_text(device.platform), to_text(device.driver), device.compute_units,
                        device.memory_bytes, device.vendor);
}

}  // namespace ocellus::python
