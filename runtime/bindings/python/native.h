// What the files of the native module share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <ocellus/ocellus.h>

#include "runtime/bindings/python/interrupts.h"

namespace ocellus::python {

namespace nb = nanobind;
using Array = nb::ndarray<nb::ro, nb::device::cpu>;
/// Each input's name, the name of its type, and its elements.
using Arrays = std::vector<std::tuple<std::string, std::string, Array>>;

/// Names come from the model, and need not be valid UTF-8.
nb::object to_text(std::string_view text);
std::vector<Input> to_inputs(const Arrays& arrays);
/// An array over the memory, which keeps a copy of its `owner`.
template <class Owner>
nb::ndarray<nb::numpy, std::uint8_t> to_bytes(const Owner& owner, void* data, size_t size) {
  const nb::capsule held(new Owner(owner),
                         [](void* own) noexcept { delete static_cast<Owner*>(own); });
  return {data, {size}, held};
}
/// Its type, its shape, and its bytes without a copy. It must be a new one, which the caller may
/// write to.
nb::tuple describe_tensor(const Tensor& tensor);
nb::list describe(const std::vector<TensorInfo>& tensors);
nb::tuple describe_device(const DeviceInfo& device);

void bind_model(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_session(nb::module_& module);
void bind_frames(nb::module_& module);
void bind_predictor(nb::module_& module);

}  // namespace ocellus::python
