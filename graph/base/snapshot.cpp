#include "graph/base/snapshot.h"

#include <linux/magic.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <future>
#include <map>
#include <mutex>

#include "graph/base/thread_id.h"
#include "graph/base/thread_pool.h"

namespace ocellus {
namespace {

/// A smaller file is copied in about the time that it takes to start a thread and map it.
constexpr size_t kLeastMappedBytes = 256 << 10;
/// Each holds a descriptor, of which a process usually has 1,024.
constexpr size_t kMostLeases = 128;
/// It goes to one thread of ours, and is ignored by default.
constexpr int kLeaseSignal = SIGURG;

using Pages = std::span<std::byte>;

/// A lease does not see what another machine writes.
bool is_on_local_disk(const Descriptor& file) {
  constexpr std::uint32_t kXfsMagic = 0x58465342;  // Older headers lack it.
  constexpr std::array<std::uint32_t, 7> kLocal = {
      EXT4_SUPER_MAGIC,      kXfsMagic,     BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
      OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC};
  struct statfs system{};
  return ::fstatfs(file.number(), &system) == 0 &&
         std::ranges::count(kLocal, static_cast<std::uint32_t>(system.f_type)) > 0;
}

/// Empty if the system refuses.
Pages map_pages(size_t size, int protection, int flags, int file) {
  void* data = ::mmap(nullptr, size, protection, MAP_PRIVATE | flags, file, 0);
  return data == MAP_FAILED ? Pages() : Pages(static_cast<std::byte*>(data), size);
}

Pages new_pages(size_t size) {
  const Pages pages = map_pages(size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1);
  prefer_large_pages(pages.data(), pages.size());
  return pages;
}

/// Fills `pages`, unless the file ends or fails first. Then errno is 0, or says why.
bool read_at(const Descriptor& file, Pages pages, size_t offset) {
  for (size_t done = 0; done < pages.size();) {
    errno = 0;
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(
        file.number(), &pages[done], pages.size() - done, static_cast<off_t>(offset + done)));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

/// Other threads may read `mapped` meanwhile: the copy takes its place in one step.
bool swap_for_copy(const Descriptor& file, Pages mapped) {
  const Pages copy = new_pages(mapped.size());
  if (copy.empty()) return false;
  if (read_at(file, copy, 0) &&
      ::mremap(copy.data(), copy.size(), copy.size(), MREMAP_MAYMOVE | MREMAP_FIXED,
               mapped.data()) != MAP_FAILED)
    return true;
  ::munmap(copy.data(), copy.size());
  return false;
}

/// The mapped files, and the thread that waits for their writers while there are any. There is one
/// for the process, because a fork must reach them all.
class Leases {
 public:
  static Leases& get() {
    static Leases& leases = *new Leases;  // A static Model may outlive any destructor.
    return leases;
  }

  /// Takes the file and maps it, or else leaves it and gives nothing.
  Pages map(std::unique_ptr<Descriptor>& file) {
    std::unique_lock lock(mutex_);
    const int number = file->number();
    Pages pages;
    if (held_.size() < kMostLeases && start_watcher()) {
      const f_owner_ex owner{F_OWNER_TID, watcher_id_};
      struct stat status{};
      if (::fcntl(number, F_SETOWN_EX, &owner) == 0 &&
          ::fcntl(number, F_SETSIG, kLeaseSignal) == 0 &&
          ::fcntl(number, F_SETLEASE, F_RDLCK) == 0 && ::fstat(number, &status) == 0)
        pages = map_pages(status.st_size, PROT_READ, 0, number);
    }
    if (!pages.empty()) held_.emplace(pages.data(), Lease{std::move(file), pages});
    stop_idle_watcher(lock);
    return pages;
  }

  void unmap(Pages pages) {
    std::unique_lock lock(mutex_);
    held_.erase(pages.data());
    ::munmap(pages.data(), pages.size());
    stop_idle_watcher(lock);
  }

  /// Only a file's pages come back after this: a copy's would be zeros.
  void release(Pages whole, Bytes part) {
    const std::lock_guard lock(mutex_);
    if (!held_.contains(whole.data())) return;
    const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
    const std::uintptr_t lead = reinterpret_cast<std::uintptr_t>(part.data()) % page;
    ::madvise(const_cast<std::byte*>(part.data()) - lead, part.size() + lead, MADV_DONTNEED);
  }

 private:
  struct Lease {
    std::unique_ptr<Descriptor> file;
    Pages pages;
  };

  /// A child has no watcher, and may outlive its parent, so both go on with copies.
  Leases() {
    ::pthread_atfork(
        [] {
          get().mutex_.lock();
          get().give_up([](const Lease&) { return true; });
        },
        [] { get().mutex_.unlock(); },
        [] {
          get().watcher_id_ = 0;
          get().mutex_.unlock();
        });
  }

  void give_up(bool (*is_wanted)(const Lease&)) {
    std::erase_if(held_, [&](const auto& entry) {
      const Lease& lease = entry.second;
      return is_wanted(lease) && swap_for_copy(*lease.file, lease.pages) &&
             ::fcntl(lease.file->number(), F_SETLEASE, F_UNLCK) <= 0;
    });
  }

  static void* watch(void* started) {
    static_cast<std::promise<pid_t>*>(started)->set_value(own_thread_id());
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, kLeaseSignal);
    for (Leases& leases = get();;) {
      ::sigwaitinfo(&wanted, nullptr);
      const std::lock_guard lock(leases.mutex_);
      if (leases.watcher_id_ != own_thread_id()) return nullptr;
      leases.give_up(
          [](const Lease& lease) { return ::fcntl(lease.file->number(), F_GETLEASE) != F_RDLCK; });
    }
  }

  bool start_watcher() {
    if (watcher_id_ != 0) return true;
    // It inherits the mask, and so takes none of the program's signals.
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &usual);
    started_ = {};
    std::future<pid_t> id = started_.get_future();
    const bool has_started = ::pthread_create(&watcher_, nullptr, watch, &started_) == 0;
    ::pthread_sigmask(SIG_SETMASK, &usual, nullptr);
    if (has_started) watcher_id_ = id.get();
    return has_started;
  }

  void stop_idle_watcher(std::unique_lock<std::mutex>& lock) {
    if (!held_.empty() || watcher_id_ == 0) return;
    const pthread_t watcher = watcher_;
    watcher_id_ = 0;
    ::pthread_kill(watcher, kLeaseSignal);
    lock.unlock();
    ::pthread_join(watcher, nullptr);
  }

  std::mutex mutex_;
  std::map<const std::byte*, Lease> held_;
  std::promise<pid_t> started_;
  pthread_t watcher_{};
  pid_t watcher_id_ = 0;  ///< 0 while there is none.
};

struct EndLease {
  Pages pages;
  void operator()(void*) const { Leases::get().unmap(pages); }
};

struct stat status_of(const Descriptor& file) {
  struct stat status{};
  if (::fstat(file.number(), &status) != 0) fail_with_errno("read");
  return status;
}

MappedFile read_whole(const Descriptor& file) {
  const struct stat before = status_of(file);
  const auto size = static_cast<size_t>(before.st_size);
  if (size == 0) return {};
  const Pages pages = new_pages(size);
  if (pages.empty()) fail_with_errno("read");
  const std::shared_ptr<void> owner(pages.data(), [size](void* data) { ::munmap(data, size); });
  constexpr std::string_view kChanged = "the file was written to while it was read";
  constexpr auto kPiece = static_cast<size_t>(kBytesForThread);
  const size_t pieces = (size + kPiece - 1) / kPiece;
  parallel_for(pieces, threads_for_bytes(before.st_size), [&](size_t i) {
    const size_t offset = i * kPiece;
    if (read_at(file, pages.subspan(offset, std::min(kPiece, size - offset)), offset)) return;
    if (errno != 0) fail_with_errno("read");
    fail(ErrorCode::Io, "{}", kChanged);
  });
  const struct stat after = status_of(file);
  if (after.st_size != before.st_size || after.st_mtim.tv_sec != before.st_mtim.tv_sec ||
      after.st_mtim.tv_nsec != before.st_mtim.tv_nsec)
    fail(ErrorCode::Io, "{}", kChanged);
  return {owner, pages};
}

}  // namespace

MappedFile take_snapshot(std::unique_ptr<Descriptor> file) {
  if (std::cmp_greater_equal(status_of(*file).st_size, kLeastMappedBytes) &&
      is_on_local_disk(*file)) {
    const Pages pages = Leases::get().map(file);
    if (!pages.empty()) return {std::shared_ptr<void>(pages.data(), EndLease{pages}), pages};
  }
  return read_whole(*file);
}

void release_pages(const std::shared_ptr<const void>& owner, Bytes part) {
  if (const EndLease* lease = std::get_deleter<EndLease>(owner))
    Leases::get().release(lease->pages, part);
}

}  // namespace ocellus
