#include <algorithm>
#include <bit>
#include <memory>

#include "graph/base/system/windows/win32.h"

namespace ocellus::os {
namespace {

/// One call takes a 32-bit count.
DWORD bytes_for_call(std::size_t bytes) { return std::min<std::size_t>(bytes, 1 << 30); }

File opened_or_fail(File file, std::string_view action) {
  if (!file.is_open()) fail_with_error(action);
  return file;
}

void CALLBACK cancel_reading(PTP_CALLBACK_INSTANCE, void* file, PTP_TIMER) {
  CancelIoEx(file, nullptr);
}

struct EndTimer {
  void operator()(PTP_TIMER timer) const {
    SetThreadpoolTimer(timer, nullptr, 0, 0);
    WaitForThreadpoolTimerCallbacks(timer, TRUE);
    CloseThreadpoolTimer(timer);
  }
};

}  // namespace

File File::open_to_read(const std::filesystem::path& path, std::string_view action) {
  return opened_or_fail(open_shared(path, GENERIC_READ), action);
}

File File::open_to_write(const std::filesystem::path& path) {
  return opened_or_fail(open_shared(path, GENERIC_WRITE), "write");
}

File File::standard_input() {
  HANDLE copy = nullptr;
  DuplicateHandle(GetCurrentProcess(), GetStdHandle(STD_INPUT_HANDLE), GetCurrentProcess(), &copy,
                  0, FALSE, DUPLICATE_SAME_ACCESS);
  return opened_or_fail(owning(copy), "open the file");
}

File::~File() {
  if (is_open()) CloseHandle(native(*this));
}

File::Status File::status() const {
  if (GetFileType(native(*this)) != FILE_TYPE_DISK) return {};
  BY_HANDLE_FILE_INFORMATION facts{};
  if (GetFileInformationByHandle(native(*this), &facts) == 0) fail_with_error("read");
  if ((facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) return {Kind::Folder};
  return {Kind::Regular, std::int64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow,
          std::bit_cast<std::int64_t>(facts.ftLastWriteTime)};
}

std::int64_t File::position() const {
  LARGE_INTEGER position{};
  SetFilePointerEx(native(*this), {}, &position, FILE_CURRENT);
  return position.QuadPart;
}

std::size_t File::read_at(std::int64_t position, std::span<std::byte> destination) const {
  std::size_t count = 0;
  for (DWORD part = 1; part > 0 && count < destination.size(); count += part) {
    const std::uint64_t offset = position + count;
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset);
    place.OffsetHigh = static_cast<DWORD>(offset >> 32);
    if (ReadFile(native(*this), &destination[count], bytes_for_call(destination.size() - count),
                 &part, &place) != 0)
      continue;
    if (GetLastError() != ERROR_HANDLE_EOF) fail_with_error("read");
    break;
  }
  return count;
}

/// A pipe that another program has made cannot be waited on. So the read blocks, and a timer
/// cancels it.
std::optional<std::size_t> File::read_within(std::chrono::milliseconds patience,
                                             std::span<std::byte> destination) const {
  constexpr std::int64_t kTicksInMillisecond = 10'000;
  const std::unique_ptr<TP_TIMER, EndTimer> timer(
      CreateThreadpoolTimer(cancel_reading, native(*this), nullptr));
  if (!timer) fail_with_error("read");
  auto from_now = std::bit_cast<FILETIME>(-patience.count() * kTicksInMillisecond);
  SetThreadpoolTimer(timer.get(), &from_now, static_cast<DWORD>(patience.count()), 0);
  DWORD count = 0;
  const bool has_read = ReadFile(native(*this), destination.data(),
                                 bytes_for_call(destination.size()), &count, nullptr) != 0;
  if (count > 0) return count;
  const DWORD error = has_read ? ERROR_SUCCESS : GetLastError();
  // A pipe's writer may write nothing, which is no end while the pipe is whole.
  if (has_read ? PeekNamedPipe(native(*this), nullptr, 0, nullptr, nullptr, nullptr) != 0
               : error == ERROR_OPERATION_ABORTED)
    return std::nullopt;
  if (!has_read && error != ERROR_BROKEN_PIPE && error != ERROR_PIPE_NOT_CONNECTED &&
      error != ERROR_HANDLE_EOF)
    fail_with_error("read", error);
  return 0;
}

void File::write(std::span<const std::byte> bytes) const {
  for (DWORD written = 0; !bytes.empty(); bytes = bytes.subspan(written)) {
    if (WriteFile(native(*this), bytes.data(), bytes_for_call(bytes.size()), &written, nullptr) ==
        0)
      fail_with_error("write");
  }
}

void File::flush_to_disk() const {
  if (GetFileType(native(*this)) == FILE_TYPE_DISK && FlushFileBuffers(native(*this)) == 0)
    fail_with_error("write");
}

}  // namespace ocellus::os
