// Whole messages between two processes.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "graph/base/system/file.h"

namespace ocellus::os {

/// One end of a pair of sockets, or of a Windows pipe. Only `wait` and `await` block, and writing
/// to an end whose peer has gone raises no signal.
class Channel {
 public:
  explicit Channel(File end);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  Handle handle() const { return end_.handle(); }
  /// What does not fit at once is sent by later calls of `receive`.
  void send(std::string_view message);
  /// The next message, if all of it has come.
  std::optional<std::string> receive();
  /// The next message, or nothing once the peer has gone.
  std::optional<std::string> await();
  /// Whether `receive` has met the end of what the peer sends.
  bool is_closed() const { return is_closed_; }

  /// Until one of them can go on, a signal comes, or the time is over.
  static void wait(std::span<const Channel* const> channels, std::chrono::milliseconds longest);
  void wait(std::chrono::milliseconds longest) const;

 private:
  struct Transfers;  ///< Those that the system has under way.

  /// Sends what it can of `outgoing_`.
  void flush();
  /// Adds what has come to `incoming_`.
  void fill();

  File end_;
  std::unique_ptr<Transfers> transfers_;
  std::string incoming_;
  std::string outgoing_;
  bool is_closed_ = false;
};

}  // namespace ocellus::os
