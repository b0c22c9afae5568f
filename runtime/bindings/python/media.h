// What the bindings of the media library share.
#pragma once

#include <ocellus/media.h>

#include "runtime/bindings/python/native.h"
#include "runtime/media/pictures/planes.h"

namespace ocellus::python {

/// An object that joins threads as it ends. Those may need the GIL for the log, so it is released.
template <class T>
class Held {
 public:
  explicit Held(T value) : value_(std::move(value)) {}
  Held(Held&&) noexcept = default;
  ~Held() {
    const Unlocked released;
    value_.reset();
  }

  T& operator*() { return value_.value(); }
  T* operator->() { return &value_.value(); }

 private:
  std::optional<T> value_;
};

using HeldSource = Held<media::Source>;

}  // namespace ocellus::python
