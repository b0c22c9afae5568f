#include "backends/opencl/driver/disk_cache.h"
#include <thread>
#include "tests/support/system.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

namespace fs = std::filesystem;

class Cache : public ::testing::Test {
 protected:
  /// Runs a model in a new session, checks its result, and says how many programs were compiled.
  static int64_t compilations(const fs::path& cache, const char* op = "Neg") {
    const TestGraph test = single_node(op, {f32({2}, {-1, -2})});
    Session session(test.model(), {.cache_dir = cache});
    EXPECT_TRUE(same(session.run(test.feed())[0], f32({2}, {1, 2})));
    return session.counters().programs_compiled;
  }

  static fs::path only_program(const fs::path& cache) {
    const std::vector<fs::path> entries = files_in(cache, ".program");
    EXPECT_EQ(entries.size(), 1U);
    return entries.at(0);
  }

  ScratchFolder folder;
};

TEST_F(Cache, ASecondSessionCompilesNothing) {
  EXPECT_EQ(compilations(folder.path()), 1);
  EXPECT_EQ(compilations(folder.path()), 0);
}

TEST_F(Cache, ADamagedEntryIsRebuilt) {
  compilations(folder.path());
  const fs::path entry = only_program(folder.path());
  const std::string whole = read_file(entry);
  std::string overwritten = whole;
  overwritten[whole.size() / 2] ^= 1;
  for (const std::string& damaged :
       {whole.substr(0, whole.size() / 2), overwritten, std::string()}) {
    folder.write(entry.filename().string(), damaged);
    EXPECT_EQ(compilations(folder.path()), 1);
    EXPECT_EQ(compilations(folder.path()), 0);
  }
}

/// As an entry from another driver would be: whole, but made under another key.
TEST_F(Cache, AForeignEntryIsRebuilt) {
  compilations(folder.path() / "ours");
  compilations(folder.path() / "theirs", "Abs");
  fs::rename(only_program(folder.path() / "theirs"), only_program(folder.path() / "ours"));
  EXPECT_EQ(compilations(folder.path() / "ours"), 1);
}

TEST_F(Cache, PastItsLimitTheEntryUsedLongestAgoGoes) {
  const auto key = [](std::string_view name) { return hash_bytes(bytes_of(name)); };
  constexpr auto kKind = opencl::EntryKind::Program;
  opencl::DiskCache cache(folder.path(), 2500);
  const fs::path stranger = folder.write("notes.txt", std::string(9000, 'x'));
  // MinGW's times of files are whole seconds.
  const auto pause = [] {
    std::this_thread::sleep_for(std::chrono::milliseconds(kIsWindows ? 1100 : 20));
  };
  for (const char* name : {"old", "unused"})
    cache.store(kKind, key(name), bytes_of(std::string(1000, 'x'))), pause();
  cache.find(kKind, key("old")), pause();
  cache.store(kKind, key("new"), bytes_of(std::string(1000, 'x')));
  EXPECT_EQ(cache.find(kKind, key("old")).size() + cache.find(kKind, key("new")).size(), 2000U);
  EXPECT_TRUE(cache.find(kKind, key("unused")).empty());
  EXPECT_TRUE(fs::exists(stranger));
}

TEST_F(Cache, ItsFolderIsPrivateAndOneThatAnyoneMayWriteIsNotUsed) {
  if (kIsWindows) GTEST_SKIP() << "Windows has access lists, and a test of its own";
  const fs::path cache = folder.path() / "cache";
  compilations(cache);
  EXPECT_EQ(fs::status(cache).permissions(), fs::perms::owner_all);
  fs::permissions(cache, fs::perms::all);
  EXPECT_EQ(compilations(cache), 1);
}

TEST_F(Cache, AFolderThatCannotBeWrittenCostsOnlyTime) {
  // Under a file, since permissions would not stop root.
  const fs::path impossible = folder.write("file", "") / "cache";
  EXPECT_EQ(compilations(impossible), 1);
  EXPECT_EQ(compilations(impossible), 1);
}

}  // namespace
}  // namespace ocellus::testing
