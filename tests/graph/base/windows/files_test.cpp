#include "graph/base/files.h"

#include <future>

#include "backends/opencl/driver/disk_cache.h"
#include "graph/base/replacement.h"
#include "graph/base/system/environment.h"
#include "tests/support/testing.h"

// Last, since windows.h makes a macro of `near`.
#include "graph/base/system/windows/win32.h"

namespace ocellus::testing {
namespace {

/// As most programs open a file: nobody may replace it meanwhile.
os::File hold_open(const std::filesystem::path& path) {
  return os::owning(
      CreateFileW(path.c_str(), GENERIC_READ, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0, nullptr));
}

TEST(WindowsFiles, OneThatAnotherProgramHoldsForAMomentIsReplaced) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("a", "old");
  os::File scanner = hold_open(path);
  const auto closing = std::async(std::launch::async, [&] {
    Sleep(100);
    scanner = os::File();
  });
  folder.write("a", "new");
  EXPECT_EQ(read_file(path), "new");
}

TEST(WindowsFiles, OneThatAnotherProgramKeepsIsRefusedBeforeTheWork) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("a.mp4", "old");
  const os::File player = hold_open(path);
  EXPECT_TRUE(fails_with([&] { Replacement{path}; }, {"a.mp4", "another program has it open"}));
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(files_in(folder.path()), std::vector{path});
}

TEST(WindowsFiles, TheCacheLiesUnderLocalAppData) {
  const ScratchFolder folder;
  const std::optional<std::string> usual = os::variable("LOCALAPPDATA");
  os::set_variable("LOCALAPPDATA", folder.path().string());
  opencl::DiskCache cache(std::nullopt, 1 << 20);
  os::set_variable("LOCALAPPDATA", usual);
  cache.store(opencl::EntryKind::Note, {1, 2}, bytes_of("kept"));
  EXPECT_EQ(files_in(folder.path() / "ocellus", ".note").size(), 1U);
}

TEST(WindowsFiles, AFolderThatEveryoneMayWriteIsNoCache) {
  const ScratchFolder folder;
  void* descriptor = nullptr;
  ASSERT_TRUE(ConvertStringSecurityDescriptorToSecurityDescriptorW(
      L"D:(A;OICI;FA;;;WD)", SDDL_REVISION_1, &descriptor, nullptr));
  const std::unique_ptr<void, os::FreeLocal> owner(descriptor);
  const std::filesystem::path open = folder.path() / "open";
  create_directory(open);
  ASSERT_TRUE(SetFileSecurityW(open.c_str(), DACL_SECURITY_INFORMATION, descriptor));
  EXPECT_FALSE(opencl::DiskCache(open, 1 << 20).is_enabled());
  EXPECT_TRUE(opencl::DiskCache(folder.path(), 1 << 20).is_enabled());
}

}  // namespace
}  // namespace ocellus::testing
