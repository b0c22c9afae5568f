// What lies behind the C API's handles, and the checks of its arguments.
#pragma once

#include <ocellus/c_api.h>
#include <ocellus/session.h>

#include <algorithm>
#include <cstring>

#include "graph/base/fail.h"

namespace ocellus::c {

/// Callers in other languages hold every handle as a plain pointer, and can mix them up.
enum class Kind : std::uint32_t { Model = 0x0CE11001, Session, Request, Pending, Outputs, Pinned };

template <Kind kOwn>
struct Handle {
  static constexpr Kind kKind = kOwn;
  Kind kind = kOwn;
};

}  // namespace ocellus::c

struct ocellus_status {
  std::int32_t code;
  std::string message;
  bool is_static = false;
};

struct ocellus_model : ocellus::c::Handle<ocellus::c::Kind::Model> {
  explicit ocellus_model(ocellus::Model own) : model(std::move(own)) {
    for (const auto* side : {&model.inputs(), &model.outputs()}) {
      for (const ocellus::TensorInfo& tensor : *side) {
        ocellus::Shape& shape = shapes[&tensor];
        for (const auto& [size, name] : tensor.shape.value_or(std::vector<ocellus::Dimension>()))
          shape.push_back(size.value_or(-1));
      }
    }
  }

  ocellus::Model model;
  std::map<const ocellus::TensorInfo*, ocellus::Shape> shapes;
};

struct ocellus_session : ocellus::c::Handle<ocellus::c::Kind::Session> {
  ocellus::Session session;
};

namespace ocellus::c {

inline ocellus_status* make_status(std::int32_t code, const char* function,
                                   const char* message) noexcept {
  // Its message is short enough to need no memory.
  static ocellus_status without_memory{OCELLUS_ERROR_OUT_OF_MEMORY, "out of memory", true};
  try {
    return new ocellus_status{code, fmt::format("{}: {}", function, message)};
  } catch (const std::bad_alloc&) {
    return &without_memory;
  }
}

/// Runs the body of a `function`, and gives what it throws as a status.
template <class Body>
ocellus_status* guarded(const char* function, const Body& body) noexcept {
  static_assert(OCELLUS_ERROR_IO + static_cast<int>(ErrorCode::Device) == OCELLUS_ERROR_DEVICE);
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return make_status(OCELLUS_ERROR_IO + static_cast<int>(error.code()), function, error.what());
  } catch (const std::bad_alloc&) {
    return make_status(OCELLUS_ERROR_OUT_OF_MEMORY, function, "out of memory");
  } catch (const std::exception& error) {
    return make_status(OCELLUS_ERROR_INTERNAL, function, error.what());
  }
}

template <class T>
T* given(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::InvalidInput, "'{}' is NULL", name);
  return pointer;
}

template <class T>
bool is_of_its_kind(const T* handle) {
  Kind kind{};
  std::memcpy(&kind, handle, sizeof kind);
  return kind == T::kKind;
}

template <class T>
T& handle(T* pointer, std::string_view name) {
  if (!is_of_its_kind(given(pointer, name)))
    fail(ErrorCode::InvalidInput, "'{}' is a handle of another kind", name);
  return *pointer;
}

template <class T>
void release(T* handle) {
  if (handle != nullptr && is_of_its_kind(handle)) delete handle;
}

/// The body of a function that makes a handle. `make` gives a new one.
template <class T, class Make>
ocellus_status* making(const char* function, T** result, const Make& make) noexcept {
  return guarded(function, [&] {
    *given(result, "the result's address") = nullptr;
    *result = make();
  });
}

inline void check_struct_size(size_t size, std::string_view name) {
  // A larger one was never set.
  if (size < sizeof(size_t) || size > 4096)
    fail(ErrorCode::InvalidInput, "the struct_size of '{}' is {}: set it to the structure's size",
         name, size);
}

/// The caller's structure as this version has it. Its size may be that of any version.
template <class T>
T read_struct(const T* theirs, std::string_view name) {
  T own{};
  if (theirs == nullptr) return own;
  check_struct_size(theirs->struct_size, name);
  const std::span bytes(reinterpret_cast<const char*>(theirs), theirs->struct_size);
  const size_t known = std::min(bytes.size(), sizeof own);
  if (std::ranges::any_of(bytes.subspan(known), [](char byte) { return byte != 0; }))
    fail(ErrorCode::Unsupported, "'{}' sets a field that this version of Ocellus lacks", name);
  std::memcpy(&own, theirs, known);
  return own;
}

/// Fills in the fields that both versions have.
template <class T>
void write_struct(T own, T* theirs, std::string_view name) {
  own.struct_size = given(theirs, name)->struct_size;
  check_struct_size(own.struct_size, name);
  std::memcpy(theirs, &own, std::min(own.struct_size, sizeof own));
}

inline std::span<const std::byte> read_bytes(const void* contents, size_t bytes) {
  return {static_cast<const std::byte*>(given(contents, "contents")), bytes};
}

inline Shape read_extents(std::int32_t rank, const std::int64_t* extents) {
  if (rank < 0) fail(ErrorCode::InvalidInput, "the rank is {}", rank);
  return rank == 0 ? Shape() : Shape(extents, given(extents, "shape") + rank);
}

inline std::int32_t code_of(DataType type) { return OCELLUS_F16 + static_cast<std::int32_t>(type); }

}  // namespace ocellus::c
