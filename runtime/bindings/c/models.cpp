// The C API's statuses and models.
#include <ocellus/version.h>

#include "runtime/bindings/c/handles.h"

namespace ocellus::c {
namespace {

void describe_port(const ocellus_model& owner, const std::vector<TensorInfo>& side, size_t position,
                   ocellus_tensor_info* info) {
  if (position >= side.size())
    fail(ErrorCode::InvalidInput, "position {} is past the {} that the model has", position,
         side.size());
  const TensorInfo& tensor = side[position];
  write_struct<ocellus_tensor_info>(
      {.name = tensor.name.c_str(),
       .type = code_of(tensor.type),
       .rank = tensor.shape ? static_cast<std::int32_t>(tensor.shape->size()) : -1,
       .shape = owner.shapes.at(&tensor).data()},
      info, "info");
}

}  // namespace

extern "C" {

const char* ocellus_version() { return version().data(); }

int32_t ocellus_status_code(const ocellus_status* status) {
  return status != nullptr ? status->code : OCELLUS_OK;
}

const char* ocellus_status_message(const ocellus_status* status) {
  return status != nullptr ? status->message.c_str() : "";
}

void ocellus_status_release(ocellus_status* status) {
  if (status != nullptr && !status->is_static) delete status;
}

ocellus_status* ocellus_model_load(const char* path, ocellus_model** model) {
  return making(__func__, model,
                [&] { return new ocellus_model(Model::load(given(path, "path"))); });
}

ocellus_status* ocellus_model_from_bytes(const void* contents, size_t bytes,
                                         ocellus_model** model) {
  return making(__func__, model,
                [&] { return new ocellus_model(Model::from_bytes(read_bytes(contents, bytes))); });
}

ocellus_status* ocellus_model_save(const ocellus_model* model, const char* path) {
  return guarded(__func__, [&] { handle(model, "model").model.save(given(path, "path")); });
}

ocellus_status* ocellus_model_input_count(const ocellus_model* model, size_t* count) {
  return guarded(__func__,
                 [&] { *given(count, "count") = handle(model, "model").model.inputs().size(); });
}

ocellus_status* ocellus_model_output_count(const ocellus_model* model, size_t* count) {
  return guarded(__func__,
                 [&] { *given(count, "count") = handle(model, "model").model.outputs().size(); });
}

ocellus_status* ocellus_model_input(const ocellus_model* model, size_t position,
                                    ocellus_tensor_info* info) {
  return guarded(__func__, [&] {
    const ocellus_model& own = handle(model, "model");
    describe_port(own, own.model.inputs(), position, info);
  });
}

ocellus_status* ocellus_model_output(const ocellus_model* model, size_t position,
                                     ocellus_tensor_info* info) {
  return guarded(__func__, [&] {
    const ocellus_model& own = handle(model, "model");
    describe_port(own, own.model.outputs(), position, info);
  });
}

ocellus_status* ocellus_model_with_shape(const ocellus_model* model, const char* input,
                                         int32_t rank, const int64_t* shape,
                                         ocellus_model** fixed) {
  return making(__func__, fixed, [&] {
    const InputShapes shapes = {{given(input, "input"), read_extents(rank, shape)}};
    return new ocellus_model(handle(model, "model").model.with_shapes(shapes));
  });
}

void ocellus_model_release(ocellus_model* model) { release(model); }

}  // extern "C"
}  // namespace ocellus::c
