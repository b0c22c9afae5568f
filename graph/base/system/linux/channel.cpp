#include "graph/base/system/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <vector>

#include "graph/base/system/linux/descriptors.h"

namespace ocellus::os {

struct Channel::Transfers {};

Channel::Channel(File end) : end_(std::move(end)) {}
Channel::~Channel() = default;

void Channel::flush() {
  while (!outgoing_.empty()) {
    const ssize_t sent = ::send(descriptor_of(end_), outgoing_.data(), outgoing_.size(),
                                MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR)) return;
    outgoing_.erase(0, sent < 0 ? std::string::npos : static_cast<size_t>(sent));
  }
}

void Channel::fill() {
  std::array<char, 16 << 10> piece;
  while (!is_closed_) {
    const ssize_t got = ::recv(descriptor_of(end_), piece.data(), piece.size(), MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) break;
    is_closed_ = got <= 0;
    if (got > 0) incoming_.append(piece.data(), static_cast<size_t>(got));
  }
}

void Channel::wait(std::span<const Channel* const> channels, std::chrono::milliseconds longest) {
  std::vector<pollfd> watched;
  for (const Channel* channel : channels) {
    const auto events = static_cast<short>(POLLIN | (channel->outgoing_.empty() ? 0 : POLLOUT));
    if (!channel->is_closed_) watched.push_back({descriptor_of(channel->end_), events, 0});
  }
  ::poll(watched.data(), watched.size(), static_cast<int>(longest.count()));
}

}  // namespace ocellus::os
