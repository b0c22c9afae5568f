// Every ScratchFolder has a space and several scripts in its name.
#include "graph/base/files.h"

#include <fstream>
#include <future>

#include "graph/base/memory_file.h"
#include "graph/base/replacement.h"
#include "graph/base/system/environment.h"
#include "tests/support/system.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

std::string read_from_start(const os::File& file) {
  std::string text(100, '\0');
  text.resize(file.read_at(0, std::as_writable_bytes(std::span(text))));
  return text;
}

TEST(Replacing, AReaderGoesOnWithTheOldFile) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("видео.bin", "old\r\n\x1a.");
  {
    const os::File reader = os::File::open_to_read(path, "open");
    write_atomically(path, {bytes_of("new\n")});
    EXPECT_EQ(read_from_start(reader), "old\r\n\x1a.");
    EXPECT_EQ(map_file(path).text(), "new\n");
  }
  EXPECT_EQ(files_in(folder.path()), std::vector{path});
}

TEST(Replacing, ALoadedFileMayBeRewrittenReplacedAndRemoved) {
  const ScratchFolder folder;
  const std::string large(1 << 20, 'a');
  const std::filesystem::path path = folder.write("model", large);
  const MappedFile loaded = map_file(path);
  EXPECT_TRUE(std::ofstream(path) << "b" << std::flush);
  write_atomically(path, {bytes_of("c")});
  EXPECT_TRUE(remove(path));
  EXPECT_EQ(loaded.text(), large);
}

TEST(Replacing, WritersOfOneFileLeaveOneWhole) {
  const ScratchFolder folder;
  const auto write_often = [&](char letter) {
    for (int i = 0; i < 50; ++i) folder.write("entry", std::string(5000, letter));
  };
  auto other = std::async(std::launch::async, write_often, 'a');
  write_often('b');
  other.get();
  const std::string text = read_file(folder.path() / "entry");
  EXPECT_EQ(text, std::string(5000, text.at(0)));
  EXPECT_EQ(files_in(folder.path()).size(), 1U);
}

TEST(Replacing, AFinishedFileThatCannotTakeItsPlaceIsKept) {
  const ScratchFolder folder;
  std::filesystem::path kept;
  {
    Replacement replacement(folder.path() / "video");
    kept = replacement.temporary();
    std::ofstream(kept) << "hours of work";
    create_directories(folder.path() / "video" / "in the way");
    EXPECT_TRUE(fails_with([&] { replacement.commit(); }, {"cannot write", kept.string()}));
  }
  EXPECT_EQ(read_file(kept), "hours of work");
}

TEST(Paths, AFileHasOneIdentityByAnyName) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("a", "1");
  create_hard_link(path, folder.path() / "b");
  EXPECT_TRUE(os::identity_of(path));
  EXPECT_EQ(os::identity_of(path), os::identity_of(folder.path() / "b"));
  EXPECT_NE(os::identity_of(path), os::identity_of(folder.write("c", "1")));
  EXPECT_FALSE(os::identity_of(folder.path() / "absent"));
}

TEST(Paths, APipeAndADeviceAreStreams) {
  const ScratchFolder folder;
  EXPECT_TRUE(os::is_stream(NamedPipe(folder.path()).name()));
  EXPECT_TRUE(os::is_stream(kIsWindows ? "NUL" : "/dev/null"));
  EXPECT_FALSE(os::is_stream(folder.path()));
  EXPECT_FALSE(os::is_stream(folder.write("a", "1")));
  EXPECT_TRUE(fails_with([&] { map_file(folder.path()); }, {"is a folder"}));
}

TEST(Environment, AVariableKeepsAnyScriptAndMayBeEmptyOrUnset) {
  constexpr std::string_view kName = "OCELLUS_TEST_VARIABLE";
  for (const std::optional<std::string>& value :
       {std::optional<std::string>("猫 😀"), {""}, {std::nullopt}}) {
    os::set_variable(kName, value);
    EXPECT_EQ(os::variable(kName), value);
  }
}

TEST(MemoryFile, ReadsAndSeeksOnlyWithinItsBytes) {
  MemoryFile file(bytes_of("abcdef"));
  std::string text(4, '.');
  EXPECT_TRUE(file.seek(-2, SEEK_END));
  EXPECT_EQ(file.read(text.data(), 4), 2U);
  EXPECT_EQ(text, "ef..");
  EXPECT_FALSE(file.seek(1, SEEK_CUR));
  EXPECT_FALSE(file.seek(INT64_MIN, SEEK_CUR));
  EXPECT_FALSE(file.seek(INT64_MAX, SEEK_END));
  EXPECT_EQ(file.position(), 6);
}

}  // namespace
}  // namespace ocellus::testing
