#include "tools/run_model/output_folder.h"

#include <ocellus/media/video_writer.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <map>
#include <optional>
#include <regex>
#include <utility>

#include "graph/base/fail.h"
#include "runtime/media/pictures/pictures.h"
#include "runtime/media/sources/addresses.h"

namespace ocellus::cli {
namespace {

/// Frames are numbered from 0, and only a picture that fails leaves a gap. A folder further on is
/// the user's, and may be named for a date.
constexpr size_t kLongestGap = 1000;

/// Other programs write files of these names too, so their start must be as ours is.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kDiagramStarts = {{
    {"plan.dot", "digraph plan {\n  node [shape=box"},
    {"pool.svg", R"(<svg xmlns="http://www.w3.org/2000/svg" width="1000" height="460")"},
    {"trace.json", R"({"traceEvents":[{"name":"upload")"},
}};

bool is_result(const std::filesystem::path& file) {
  static const std::regex ours(
      R"(output_(0|[1-9]\d*)\.(npy|png)|drawn\.(png|mp4|mp4(\.[0-9a-f]{8})?\.part))");
  const std::string name = file.filename().string();
  for (const auto& [diagram, start] : kDiagramStarts) {
    if (name != diagram) continue;
    std::string own(start.size(), '\0');
    std::ifstream(file, std::ios::binary).read(own.data(), std::ssize(own));
    return own == start;
  }
  return std::regex_match(name, ours);
}

/// The number in `name`, if that is `prefix` and a number padded with zeros to `width`.
std::optional<size_t> number_in(std::string_view name, std::string_view prefix, int width) {
  if (!name.starts_with(prefix)) return std::nullopt;
  size_t number = 0;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  if (name != fmt::format("{}{:0{}}", prefix, number, width)) return std::nullopt;
  return number;
}

/// Nobody means a folder by such a name.
bool is_name_of_media(const std::filesystem::path& path) {
  constexpr auto kOtherVideos = std::to_array<std::string_view>(
      {".264", ".3gp", ".flv", ".h264", ".hevc", ".m2ts", ".m3u8", ".mjpeg", ".mpeg", ".mpg",
       ".mts", ".mxf", ".ogv", ".wmv", ".y4m"});
  return media::is_video_name(path) || is_picture_file(path) ||
         std::ranges::count(kOtherVideos, lower_case_extension(path)) > 0;
}

}  // namespace

OutputFolder::OutputFolder(const std::filesystem::path& named) {
  require(!media::is_address(named.string()), "{}: -o takes a folder or a file, not an address",
          named.string());
  if (named.empty()) return;
  if (std::error_code ignored; is_name_of_media(named) && !is_directory(named, ignored)) {
    require(media::is_video_name(named) || media::is_picture_name(named),
            "{}: this format is not written: use .png or .jpg for a picture, and .mp4, .mkv, .mov, "
            ".webm, .avi or .ts for a video",
            named.string());
    file_ = named;
    if (const auto identity = os::identity_of(file_)) identities_.insert(*identity);
    return;
  }
  root_ = named;
  find_results(root_, true, true);
  // Whoever wrote them, --plan and --profile would replace them.
  for (const auto& diagram : kDiagramStarts) {
    if (const auto identity = os::identity_of(root_ / diagram.first)) identities_.insert(*identity);
  }
}

void OutputFolder::find_results(const std::filesystem::path& folder, bool has_frames,
                                bool has_streams) {
  const size_t known = earlier_.size();
  std::error_code ignored;
  std::map<size_t, std::filesystem::path> frames;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (entry.is_directory(ignored)) {
      if (has_streams && number_in(name, "stream_", 1)) find_results(entry, true, false);
      if (const auto number = number_in(name, "", 6); number && has_frames) frames[*number] = entry;
    } else if (entry.is_regular_file(ignored) && is_result(entry)) {
      earlier_.insert(entry);
      if (const auto identity = os::identity_of(entry)) identities_.insert(*identity);
    }
  }
  size_t last = 0;
  for (const auto& [number, path] : frames) {
    if (number - std::exchange(last, number) > kLongestGap) break;
    find_results(path, false, false);
  }
  if (earlier_.size() > known && folder != root_) earlier_.insert(folder);
}

std::vector<std::filesystem::path> OutputFolder::folders() const {
  std::vector<std::filesystem::path> all;
  if (!root_.empty()) all.push_back(root_);
  for (const std::filesystem::path& path : earlier_) {
    if (std::error_code ignored; is_directory(path, ignored)) all.push_back(path);
  }
  return all;
}

void OutputFolder::check_input(const std::filesystem::path& input) const {
  if (identities_.empty()) return;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(input, ignored)) {
    if (is_picture_file(entry) && !entry.is_directory(ignored))
      in_context(entry.path().filename().string(), [&] { check_input(entry); });
  }
  check_is_spared(os::identity_of(input));
}

void OutputFolder::check_is_spared(const std::optional<os::FileIdentity>& identity) const {
  if (identity && identities_.contains(*identity)) {
    fail(ErrorCode::InvalidInput, "the results in {} would replace this input: give -o another {}",
         (root_.empty() ? file_ : root_).string(), root_.empty() ? "name" : "folder");
  }
}

const std::filesystem::path& OutputFolder::prepare(const std::filesystem::path& file) {
  for (auto own = file; own.has_relative_path(); own = own.parent_path()) earlier_.erase(own);
  std::error_code error;
  if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path(), error);
  if (error) {
    fail(ErrorCode::Io, "{}: cannot create the folder: {}", file.parent_path().string(),
         error.message());
  }
  return file;
}

void OutputFolder::withdraw(const std::filesystem::path& file) {
  if (!file.empty()) earlier_.insert(file);
}

void OutputFolder::remove_earlier() {
  // Backwards, so that a folder comes after what is in it.
  for (auto path = earlier_.rbegin(); path != earlier_.rend(); ++path) {
    std::error_code error;
    if (is_directory(*path, error)) {
      os::remove_if_empty(*path);
    } else if (std::filesystem::remove(*path, error); error) {
      fail(ErrorCode::Io, "{}: cannot remove this earlier result: {}", path->string(),
           error.message());
    }
  }
  earlier_.clear();
}

}  // namespace ocellus::cli
