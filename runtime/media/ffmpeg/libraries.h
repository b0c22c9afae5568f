// FFmpeg's libraries, each opened at the first call of one of its functions. Nothing links them,
// since loading them takes longer than answering on a photo.
#pragma once

#include <atomic>
#include <cstdint>

namespace ocellus::media::av {

enum class Library : std::uint8_t { Util, Codec, Format, Scale, Resample, Device };

/// Throws, saying what to install, if the library cannot be opened.
void* find_function(Library library, const char* name);

template <class Pointer>
class Function;

template <class Result, class... Parameters>
class Function<Result (*)(Parameters...)> {
 public:
  constexpr Function(Library library, const char* name) : library_(library), name_(name) {}

  Result operator()(Parameters... arguments) const {
    void* found = found_.load(std::memory_order_acquire);
    if (found == nullptr) {
      found = find_function(library_, name_);
      found_.store(found, std::memory_order_release);
    }
    return reinterpret_cast<Result (*)(Parameters...)>(found)(arguments...);
  }

 private:
  Library library_;
  const char* name_;
  mutable std::atomic<void*> found_ = nullptr;
};

}  // namespace ocellus::media::av
