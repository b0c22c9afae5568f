#include "backends/exit.h"
#include "graph/fail.h"
#include "runtime/model_access.h"
#include "runtime/session_state.h"

namespace ocellus {

const Tensor& Outputs::operator[](std::string_view name) const {
  return (*this)[position_of(model_.outputs(), name, "output")];
}

const Tensor& Outputs::operator[](std::size_t position) const {
  if (position >= tensors_.size()) {
    fail(ErrorCode::InvalidInput, "there is no output {}; the model has {}", position,
         tensors_.size());
  }
  if (stayed_[position]) {
    fail(ErrorCode::InvalidInput, "output '{}' stayed on the device",
         model_.outputs()[position].name);
  }
  return tensors_[position];
}

const Shape& Outputs::shape(std::string_view name) const {
  const size_t position = position_of(model_.outputs(), name, "output");
  const std::optional<Shape>& stayed = stayed_[position];
  return stayed ? *stayed : tensors_[position].shape();
}

PendingOutputs::PendingOutputs(std::unique_ptr<State> state) : state_(std::move(state)) {}
PendingOutputs::PendingOutputs(PendingOutputs&&) noexcept = default;
PendingOutputs& PendingOutputs::operator=(PendingOutputs&&) noexcept = default;

PendingOutputs::~PendingOutputs() {
  if (is_exiting()) static_cast<void>(state_.release());
}

Outputs PendingOutputs::get() {
  if (!state_) fail(ErrorCode::InvalidInput, "the outputs of this run have been taken already");
  const std::unique_ptr<State> state = std::move(state_);
  const Results results = state->run->wait();
  Outputs outputs(state->model);
  const Stage& stage = *state->stage;
  for (size_t i = 0; i < stage.info.outputs.size(); ++i) {
    std::optional<int64_t> rows;
    if (const auto count = stage.counts.find(i); count != stage.counts.end())
      rows = results[count->second].value().values<std::int32_t>()[0];
    if (const std::optional<Tensor>& tensor = results[i]) {
      outputs.tensors_.push_back(rows ? first_rows(*tensor, *rows) : *tensor);
      outputs.stayed_.emplace_back();
      continue;
    }
    Shape shape = fixed_shape(stage.info.outputs[i]).value();
    if (rows) shape[0] = *rows;
    outputs.tensors_.push_back(allocate(stage.info.outputs[i].type, {0}).tensor);
    outputs.stayed_.emplace_back(shape);
  }
  return outputs;
}

}  // namespace ocellus
