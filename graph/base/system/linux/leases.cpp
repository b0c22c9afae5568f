#include "graph/base/system/leases.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <future>
#include <map>
#include <mutex>

#include "graph/base/system/linux/descriptors.h"
#include "graph/base/system/threads.h"

namespace ocellus::os {
namespace {

/// Each holds a descriptor, of which a process usually has 1,024.
constexpr size_t kMostLeases = 128;
/// It goes to one thread of ours, and is ignored by default.
constexpr int kLeaseSignal = SIGURG;

/// A lease does not see what another machine writes.
bool is_on_local_disk(const File& file) {
  constexpr std::uint32_t kXfsMagic = 0x58465342;  // Older headers lack it.
  constexpr std::array<std::uint32_t, 7> kLocal = {
      EXT4_SUPER_MAGIC,      kXfsMagic,     BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
      OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC};
  struct statfs system{};
  return ::fstatfs(descriptor_of(file), &system) == 0 &&
         std::ranges::count(kLocal, static_cast<std::uint32_t>(system.f_type)) > 0;
}

/// Empty if the system refuses.
Pages map_pages(size_t size, int file) {
  void* data = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  return data == MAP_FAILED ? Pages() : Pages(static_cast<std::byte*>(data), size);
}

bool reads_whole(const File& file, Pages pages) {
  try {
    return file.read_at(0, pages) == pages.size();
  } catch (const Error&) {
    return false;
  }
}

/// Other threads may read `mapped` meanwhile: the copy takes its place in one step.
bool swap_for_copy(const File& file, Pages mapped) {
  const Pages copy = allocate_pages(mapped.size());
  if (copy.empty()) return false;
  if (reads_whole(file, copy) &&
      ::mremap(copy.data(), copy.size(), copy.size(), MREMAP_MAYMOVE | MREMAP_FIXED,
               mapped.data()) != MAP_FAILED)
    return true;
  free_pages(copy);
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

  Pages map(File& file) {
    std::unique_lock lock(mutex_);
    const int number = descriptor_of(file);
    Pages pages;
    if (held_.size() < kMostLeases && start_watcher()) {
      const f_owner_ex owner{F_OWNER_TID, watcher_id_};
      struct stat status{};
      if (::fcntl(number, F_SETOWN_EX, &owner) == 0 &&
          ::fcntl(number, F_SETSIG, kLeaseSignal) == 0 &&
          ::fcntl(number, F_SETLEASE, F_RDLCK) == 0 && ::fstat(number, &status) == 0)
        pages = map_pages(status.st_size, number);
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
  void release(Pages whole, std::span<const std::byte> part) {
    const std::lock_guard lock(mutex_);
    if (!held_.contains(whole.data())) return;
    const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
    const std::uintptr_t lead = reinterpret_cast<std::uintptr_t>(part.data()) % page;
    ::madvise(const_cast<std::byte*>(part.data()) - lead, part.size() + lead, MADV_DONTNEED);
  }

 private:
  struct Lease {
    File file;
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
      return is_wanted(lease) && swap_for_copy(lease.file, lease.pages) &&
             ::fcntl(descriptor_of(lease.file), F_SETLEASE, F_UNLCK) <= 0;
    });
  }

  static void* watch(void* started) {
    static_cast<std::promise<pid_t>*>(started)->set_value(static_cast<pid_t>(own_thread_id()));
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, kLeaseSignal);
    for (Leases& leases = get();;) {
      ::sigwaitinfo(&wanted, nullptr);
      const std::lock_guard lock(leases.mutex_);
      if (leases.watcher_id_ != own_thread_id()) return nullptr;
      leases.give_up([](const Lease& lease) {
        return ::fcntl(descriptor_of(lease.file), F_GETLEASE) != F_RDLCK;
      });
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

}  // namespace

Pages map_under_lease(File& file) {
  return is_on_local_disk(file) ? Leases::get().map(file) : Pages();
}

void end_lease(Pages mapped) { Leases::get().unmap(mapped); }

void release_leased(Pages mapped, std::span<const std::byte> part) {
  Leases::get().release(mapped, part);
}

}  // namespace ocellus::os
