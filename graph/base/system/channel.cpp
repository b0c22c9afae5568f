#include "graph/base/system/channel.h"

#include <array>
#include <cstdint>
#include <cstring>

namespace ocellus::os {

void Channel::send(std::string_view message) {
  const std::uint64_t size = message.size();
  outgoing_.append(reinterpret_cast<const char*>(&size), sizeof size).append(message);
  flush();
}

std::optional<std::string> Channel::receive() {
  flush();
  fill();
  std::uint64_t size = 0;
  if (incoming_.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, incoming_.data(), sizeof size);
  if (incoming_.size() - sizeof size < size) return std::nullopt;
  std::string message = incoming_.substr(sizeof size, size);
  incoming_.erase(0, sizeof size + size);
  return message;
}

std::optional<std::string> Channel::await() {
  while (true) {
    std::optional<std::string> message = receive();
    if (message || is_closed_) return message;
    wait(std::chrono::hours(1));
  }
}

void Channel::wait(std::chrono::milliseconds longest) const { wait(std::array{this}, longest); }

}  // namespace ocellus::os
