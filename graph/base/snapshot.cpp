#include "graph/base/snapshot.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/system/leases.h"
#include "graph/base/thread_pool.h"

namespace ocellus {
namespace {

/// A smaller file is copied in about the time that it takes to start a thread and map it.
constexpr std::int64_t kLeastLeasedBytes = 256 << 10;

struct EndLease {
  os::Pages pages;
  void operator()(void*) const { os::end_lease(pages); }
};

MappedFile read_whole(const os::File& file) {
  const os::File::Status before = file.status();
  const auto size = static_cast<size_t>(before.size);
  if (size == 0) return {};
  const os::Pages pages = os::allocate_pages(size);
  if (pages.empty()) fail(ErrorCode::Io, "cannot read: there is no memory for its {} bytes", size);
  const std::shared_ptr<void> owner(pages.data(), [pages](void*) { os::free_pages(pages); });
  constexpr std::string_view kChanged = "the file was written to while it was read";
  constexpr auto kPiece = static_cast<size_t>(kBytesForThread);
  const size_t pieces = (size + kPiece - 1) / kPiece;
  parallel_for(pieces, threads_for_bytes(before.size), [&](size_t i) {
    const size_t offset = i * kPiece;
    const os::Pages piece = pages.subspan(offset, std::min(kPiece, size - offset));
    if (file.read_at(static_cast<std::int64_t>(offset), piece) < piece.size())
      fail(ErrorCode::Io, "{}", kChanged);
  });
  if (file.status() != before) fail(ErrorCode::Io, "{}", kChanged);
  return {owner, pages};
}

}  // namespace

MappedFile take_snapshot(os::File file) {
  if (file.status().size >= kLeastLeasedBytes) {
    const os::Pages pages = os::map_under_lease(file);
    if (!pages.empty()) return {std::shared_ptr<void>(pages.data(), EndLease{pages}), pages};
  }
  return read_whole(file);
}

void release_pages(const std::shared_ptr<const void>& owner, Bytes part) {
  if (const EndLease* lease = std::get_deleter<EndLease>(owner))
    os::release_leased(lease->pages, part);
}

}  // namespace ocellus
