#include "graph/base/system/channel.h"

#include <algorithm>
#include <vector>

#include "graph/base/system/windows/win32.h"

namespace ocellus::os {

constexpr DWORD kPieceBytes = 64 << 10;

/// An overlapped read or write, and the bytes that the system uses until it has ended.
class Transfer {
 public:
  explicit Transfer(HANDLE pipe) : pipe_(pipe) { overlapped_.hEvent = native(event_); }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    if (!is_under_way_) return;
    // One that is too late to be cancelled may still be writing its result.
    CancelIoEx(pipe_, &overlapped_);
    DWORD count = 0;
    GetOverlappedResult(pipe_, &overlapped_, &count, TRUE);
  }

  bool is_under_way() const { return is_under_way_; }
  bool has_failed() const { return has_failed_; }
  HANDLE event() const { return overlapped_.hEvent; }

  void start_reading() {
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
  /// What it has transferred, if it has just ended.
  std::string_view poll() {
    DWORD count = 0;
    if (!is_under_way_) return {};
    const DWORD error =
        GetOverlappedResult(pipe_, &overlapped_, &count, FALSE) != 0 ? NO_ERROR : GetLastError();
    is_under_way_ = error == ERROR_IO_INCOMPLETE;
    // Windows cancels the read of an idle channel when the thread that started it ends.
    has_failed_ = error != NO_ERROR && error != ERROR_OPERATION_ABORTED && !is_under_way_;
    return {bytes_.data(), error == NO_ERROR ? count : 0};
  }

 private:
  void note_start(BOOL has_ended) {
    is_under_way_ = has_ended != 0 || GetLastError() == ERROR_IO_PENDING;
    has_failed_ = !is_under_way_;
  }

  HANDLE pipe_;
  File event_ = owning(CreateEventW(nullptr, TRUE, FALSE, nullptr));
  OVERLAPPED overlapped_{};
  std::string bytes_;
  bool is_under_way_ = false;
  bool has_failed_ = false;
};

/// Until the channel is closed, a read is always under way.
struct Channel::Transfers {
  explicit Transfers(HANDLE pipe) : reading(pipe), writing(pipe) { reading.start_reading(); }

  Transfer reading;
  Transfer writing;
};

Channel::Channel(File end)
    : end_(std::move(end)), transfers_(std::make_unique<Transfers>(native(end_))) {}

Channel::~Channel() = default;

void Channel::flush() {
  Transfer& writing = transfers_->writing;
  for (writing.poll(); !writing.is_under_way() && !outgoing_.empty(); writing.poll())
    writing.start_writing(outgoing_);
}

void Channel::fill() {
  Transfer& reading = transfers_->reading;
  for (incoming_ += reading.poll(); !reading.is_under_way() && !reading.has_failed();
       incoming_ += reading.poll())
    reading.start_reading();
  is_closed_ = reading.has_failed();
}

/// It watches the first 64 transfers, so the others' ends are seen when the time is over.
void Channel::wait(std::span<const Channel* const> channels, std::chrono::milliseconds longest) {
  std::vector<HANDLE> events;
  for (const Channel* channel : channels) {
    for (const Transfer* transfer :
         {&channel->transfers_->reading, &channel->transfers_->writing}) {
      if (transfer->is_under_way()) events.push_back(transfer->event());
    }
  }
  const auto time = static_cast<DWORD>(longest.count());
  if (events.empty()) return Sleep(time);
  WaitForMultipleObjects(std::min<DWORD>(events.size(), MAXIMUM_WAIT_OBJECTS), events.data(), FALSE,
                         time);
}

}  // namespace ocellus::os
