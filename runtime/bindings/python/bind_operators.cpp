// A user's operators, whose functions and bodies are Python's.
#include <nanobind/stl/variant.h>

#include "backends/driver_life.h"
#include "graph/base/fail.h"
#include "runtime/bindings/python/native.h"
#include "runtime/custom_operators.h"

namespace ocellus::python {
namespace {

/// Any thread may drop it. One without the GIL must not wait for that, since the GIL's holder may
/// be waiting for the thread.
std::shared_ptr<PyObject> share_object(nb::object object) {
  return {object.release().ptr(), [](PyObject* own) {
            const auto drop = [](void* last) {
              Py_DECREF(static_cast<PyObject*>(last));
              return 0;
            };
            if (Py_IsInitialized() != 0) Py_AddPendingCall(drop, own);
          }};
}

/// Holds the GIL while it lives, on any thread.
class InPython {
 public:
  InPython() {
    if (Py_IsInitialized() == 0) fail(ErrorCode::Device, "Python has shut down");
    outlast_interpreter([this] { state_ = PyGILState_Ensure(); });
  }
  InPython(const InPython&) = delete;
  InPython& operator=(const InPython&) = delete;
  ~InPython() { PyGILState_Release(state_); }

 private:
  /// The user's code may block, or its thread be put to sleep at shutdown.
  OutsideDriver outside_;
  PyGILState_STATE state_{};
};

nb::dict describe_attributes(const AttributeValues& attributes) {
  const auto to_object = []<class T>(const T& value) -> nb::object {
    if constexpr (std::is_same_v<T, Tensor>) {
      return describe_tensor(Tensor(static_cast<const TensorView&>(value)));
    } else if constexpr (std::is_same_v<T, std::string>) {
      return to_text(value);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      nb::list texts;
      for (const std::string& text : value) texts.append(to_text(text));
      return texts;
    } else {
      return nb::cast(value);
    }
  };
  nb::dict all;
  for (const auto& [name, value] : attributes) all[to_text(name)] = std::visit(to_object, value);
  return all;
}

/// `caller` is a function of ocellus._operators, which gives a text in place of raising.
nb::object call_user(const char* caller, PyObject* callable, nb::handle arguments) {
  nb::object result = call_python("ocellus._operators", caller, callable, arguments);
  if (!result) {
    PyErr_Clear();
    throw std::runtime_error("Python could not call it");
  }
  if (nb::isinstance<nb::bytes>(result))
    throw std::runtime_error(nb::borrow<nb::bytes>(result).c_str());
  return result;
}

std::vector<Tensor> copy_arrays(const Arrays& arrays) {
  std::vector<Tensor> tensors;
  for (const Input& each : to_inputs(arrays))
    tensors.emplace_back(std::get<TensorView>(each.tensor));
  return tensors;
}

struct PythonFunction {
  std::shared_ptr<PyObject> callable;

  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs,
                                 const AttributeValues& attributes) const {
    const InPython locked;
    nb::list arrays;
    for (const Tensor& input : inputs) arrays.append(describe_tensor(input));
    return copy_arrays(nb::cast<Arrays>(call_user(
        "call_function", callable.get(), nb::make_tuple(arrays, describe_attributes(attributes)))));
  }
};

struct PythonBody {
  std::shared_ptr<PyObject> callable;

  Model operator()(const AttributeValues& attributes) const {
    const InPython locked;
    return nb::cast<Model>(call_user("call_body", callable.get(), describe_attributes(attributes)));
  }
};

using Texts = std::vector<std::string>;
/// A tensor is a list of one.
using GivenAttribute =
    std::variant<int64_t, double, std::string, Shape, std::vector<double>, Texts, Arrays>;

AttributeValue to_attribute_value(const GivenAttribute& given) {
  const auto convert = []<class T>(const T& value) -> AttributeValue {
    if constexpr (std::is_same_v<T, double>) {
      return static_cast<float>(value);
    } else if constexpr (std::is_same_v<T, std::vector<double>>) {
      return std::vector<float>(value.begin(), value.end());
    } else if constexpr (std::is_same_v<T, Arrays>) {
      return copy_arrays(value).at(0);
    } else {
      return value;
    }
  };
  return std::visit(convert, given);
}

CustomOperator make_custom(const std::string& name, const Texts& inputs, const Texts& outputs,
                           const std::map<std::string, GivenAttribute>& attributes,
                           const Texts& required, const nb::object& body, const std::string& kernel,
                           const std::string& helpers, const std::string& items, int64_t group_size,
                           const nb::object& function) {
  CustomOperator custom{name, inputs, outputs, {},    required,
                        {},   kernel, helpers, items, group_size};
  for (const auto& [key, value] : attributes)
    custom.attributes.emplace(key, to_attribute_value(value));
  if (!body.is_none()) custom.body = PythonBody{share_object(body)};
  if (!function.is_none()) custom.function = PythonFunction{share_object(function)};
  make_definer({custom});  // Checks it.
  return custom;
}

/// The arguments of make_custom.
nb::tuple describe_custom(const CustomOperator& custom) {
  const auto callable_of = [](const auto* target) {
    return target != nullptr ? nb::borrow(target->callable.get()) : nb::none();
  };
  return nb::make_tuple(custom.name, custom.inputs, custom.outputs,
                        describe_attributes(custom.attributes), custom.required_attributes,
                        callable_of(custom.body.target<PythonBody>()), custom.kernel,
                        custom.helpers, custom.items, custom.group_size,
                        callable_of(custom.function.target<PythonFunction>()));
}

nb::list describe_unknown_nodes(const Model& model) {
  nb::list all;
  for (const auto& [op, name, inputs, outputs, attributes] : model.unknown_nodes())
    all.append(nb::make_tuple(to_text(op), to_text(name), inputs, outputs,
                              describe_attributes(attributes)));
  return all;
}

}  // namespace

void bind_operators(nb::module_& module) {
  nb::class_<CustomOperator>(module, "CustomOperator")
      .def(nb::new_(&make_custom), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("fields", &describe_custom);
  module.def("unknown_nodes", &describe_unknown_nodes);
}

}  // namespace ocellus::python
