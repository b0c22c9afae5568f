#include "graph/base/system/channel.h"

#include <algorithm>
#include <vector>

#include "graph/base/system/windows/win32.h"

namespace ocellus::os {

/// An overlapped read or write, and the bytes that the system uses until it has ended.
class PipeTransfer {
 public:
  explicit PipeTransfer(HANDLE pipe) : pipe_(pipe) { overlapped_.hEvent = native(event_); }
  PipeTransfer(const PipeTransfer&) = delete;
  PipeTransfer& operator=(const PipeTransfer&) = delete;
  ~PipeTransfer() { stop(); }

  bool is_under_way() const { return is_under_way_; }
  bool has_failed() const { return has_failed_; }
  HANDLE event() const { return overlapped_.hEvent; }

  void start_reading() {
    constexpr DWORD kPieceBytes = 64 << 10;
    bytes_.resize(kPieceBytes);
    note_start(ReadFile(pipe_, bytes_.data(), kPieceBytes, nullptr, &overlapped_));
  }
  /// Takes a piece off the front of `bytes`.
  void start_writing(std::string& bytes) {
    bytes_ = bytes.substr(0, 1 << 30);
    bytes.erase(0, bytes_.size());
    note_start(
        WriteFile(pipe_, bytes_.data(), static_cast<DWORD>(bytes_.size()), nullptr, &overlapped_));
  }
  /// Notes whether it has ended.
  void poll() { take_result(FALSE); }
  /// Ends it now, and gives what it has transferred.
  std::string_view stop() {
    if (is_under_way_) CancelIoEx(pipe_, &overlapped_);
    return take_result(TRUE);
  }

 private:
  void note_start(BOOL has_ended) {
    is_under_way_ = has_ended != 0 || GetLastError() == ERROR_IO_PENDING;
    has_failed_ = !is_under_way_;
  }

  std::string_view take_result(BOOL waits) {
    if (!is_under_way_) return {};
    DWORD count = 0;
    const DWORD error =
        GetOverlappedResult(pipe_, &overlapped_, &count, waits) != 0 ? NO_ERROR : GetLastError();
    is_under_way_ = error == ERROR_IO_INCOMPLETE;
    has_failed_ = error != NO_ERROR && error != ERROR_OPERATION_ABORTED && !is_under_way_;
    return {bytes_.data(), error == NO_ERROR ? count : 0};
  }

  HANDLE pipe_;
  File event_ = owning(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  OVERLAPPED overlapped_{};
  std::string bytes_;
  bool is_under_way_ = false;
  bool has_failed_ = false;
};

/// A transfer belongs to the thread that starts it, which an idle channel may outlive. So no read
/// lasts beyond a call, and a write only until its reply.
struct Channel::Transfers {
  explicit Transfers(HANDLE pipe) : reading(pipe), writing(pipe) {}

  PipeTransfer reading;
  PipeTransfer writing;
  std::string arrived;  ///< During a wait.
};

Channel::Channel(File end)
    : end_(std::move(end)), transfers_(std::make_unique<Transfers>(native(end_))) {}

Channel::~Channel() = default;

void Channel::flush() {
  PipeTransfer& writing = transfers_->writing;
  for (writing.poll(); !writing.is_under_way() && !outgoing_.empty(); writing.poll())
    writing.start_writing(outgoing_);
}

void Channel::fill() {
  PipeTransfer& reading = transfers_->reading;
  incoming_ += std::exchange(transfers_->arrived, {});
  for (size_t known = std::string::npos; !reading.has_failed() && known != incoming_.size();) {
    known = incoming_.size();
    reading.start_reading();
    incoming_ += reading.stop();
  }
  is_closed_ = reading.has_failed();
}

/// It watches the first 64 transfers, so the others' ends are seen when the time is over.
void Channel::wait(std::span<const Channel* const> channels, std::chrono::milliseconds longest) {
  auto time = static_cast<DWORD>(longest.count());
  std::vector<HANDLE> events;
  for (const Channel* channel : channels) {
    if (channel->is_closed_) continue;
    Transfers& own = *channel->transfers_;
    own.reading.start_reading();
    if (own.reading.has_failed()) time = 0;
    for (const PipeTransfer* transfer : {&own.reading, &own.writing}) {
      if (transfer->is_under_way()) events.push_back(transfer->event());
    }
  }
  if (events.empty()) return Sleep(time);
  WaitForMultipleObjects(std::min<DWORD>(events.size(), MAXIMUM_WAIT_OBJECTS), events.data(), FALSE,
                         time);
  for (const Channel* channel : channels)
    channel->transfers_->arrived += channel->transfers_->reading.stop();
}

}  // namespace ocellus::os
