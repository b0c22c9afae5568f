#include "runtime/run_tensors.h"

namespace ocellus {
namespace {

/// The values of some of an interface's formulas, and which of them are no constants.
std::pair<Shape, OpenMask> evaluate_formulas(const BoundRegion& region,
                                             const std::vector<Formula>& formulas) {
  Shape values;
  OpenMask open;
  for (const Formula formula : formulas) {
    open[values.size()] = region.interface().formulas.steps[formula].operation->op != Op::Literal;
    values.push_back(region.numbers[formula].integer);
  }
  return {std::move(values), open};
}

}  // namespace

RunTensor RunTensor::of(const Feed& feed, RegionInput form) {
  RunTensor tensor{std::move(form)};
  std::visit(
      [&](const auto& own) {
        tensor.form.type = tensor.form.stored = own.type();
        tensor.form.shape = own.shape();
      },
      feed);
  tensor.form.open_elements.set();
  if (const auto* view = std::get_if<TensorView>(&feed)) {
    tensor.host = *view;
  } else {
    tensor.device = std::get<DeviceTensor>(feed);
  }
  return tensor;
}

const TensorView& RunTensors::on_host(RunTensor& tensor) {
  if (!tensor.host) tensor.host = backend_.download(tensor.device.value());
  return *tensor.host;
}

RegionKey RunTensors::key_for(const Region& region) {
  RegionKey key{&region};
  key.inputs.reserve(region.inputs.size());
  for (const auto& [name, only_shape] : region.inputs) {
    RunTensor& tensor = tensors_.at(name);
    RegionInput& input = key.inputs.emplace_back(tensor.form);
    const HostUse use =
        only_shape || input.sample_depth ? HostUse::Never : model_.tensors[name].host_use;
    if (use == HostUse::Always ||
        (use == HostUse::IfSizes && holds_sizes(input.stored, element_count(input.shape))))
      input.elements.emplace(on_host(tensor));
  }
  return key;
}

RunTensor RunTensors::exported(const Export& own, const BoundRegion& region,
                               const std::vector<Sink>& sinks, const Results& results) {
  if (own.way == Export::Way::Unchanged) return tensors_.at(own.name);
  RunTensor tensor{
      {.type = own.type, .stored = value_type(own.type), .sample_depth = own.sample_depth}};
  RegionInput& form = tensor.form;
  std::tie(form.shape, form.open_axes) = evaluate_formulas(region, own.shape);
  form.open_elements.set();
  if (element_count(form.shape) == 0) {
    tensor.host = make_zeros(form.stored, form.shape);
  } else if (own.way == Export::Way::Formulas) {
    const auto [elements, open] = evaluate_formulas(region, own.elements);
    tensor.host = make_integer_tensor(form.stored, form.shape, elements);
    form.open_elements = open;
  } else if (own.way == Export::Way::Host) {
    tensor.host = results[own.output.value()].value();
  } else if (own.way == Export::Way::Device) {
    tensor.device = std::get<DeviceTensor>(sinks[own.output.value()]);
  }
  // The run has waited anyway, so no live count goes beyond its region.
  if (own.count && form.shape[0] > 0)
    keep_rows(tensor, results[*own.count].value().values<std::int32_t>()[0]);
  return tensor;
}

void RunTensors::keep_rows(RunTensor& list, int64_t rows) {
  list.form.shape[0] = rows;
  list.form.open_axes[0] = true;
  if (list.host) list.host = first_rows(Tensor(*list.host), rows);
  if (list.device) list.device = backend_.view(*list.device, 0, list.form.stored, list.form.shape);
}

void RunTensors::release(Name name, const Body& body, size_t position) {
  const TensorFacts& facts = model_.tensors[name];
  if (facts.body != body.number || std::cmp_greater_equal(facts.last_read, position)) return;
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) return;
  found->second.host.reset();
  found->second.device.reset();
}

}  // namespace ocellus
