#include "tools/common/video/ffmpeg.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>
#include <utility>

#include "graph/base/fail.h"

namespace ocellus::cli {
namespace {

/// From "[h264 @ 0x55d0] [error] text".
FfmpegLine parse_line(std::string_view line) {
  FfmpegLine parsed;
  while (line.starts_with('[') && line.find("] ") != std::string_view::npos) {
    parsed.is_error = parsed.is_error || line.starts_with("[error]") || line.starts_with("[fatal]");
    line.remove_prefix(line.find("] ") + 2);
  }
  parsed.text = line;
  return parsed;
}

void listen_to(int log, const std::function<void(const FfmpegLine&)>& on_line) {
  std::string line;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(read(log, piece.data(), piece.size()))) > 0;) {
    for (const char letter : std::string_view(piece.data(), size)) {
      if (letter != '\n') line += letter;
      if (letter == '\n') on_line(parse_line(std::exchange(line, {})));
    }
  }
  close(log);
}

/// Gives an errno. The child has its own process group, so that Ctrl-C reaches only its parent,
/// which can then end it in order.
int spawn(pid_t& process, std::vector<std::string> words, int channel, int log) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
  posix_spawnattr_t settings;
  posix_spawnattr_init(&settings);
  posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawnp(&process, "ffmpeg", &actions, &settings, pointers.data(), environ);
  posix_spawnattr_destroy(&settings);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

Ffmpeg::Ffmpeg(const std::vector<std::string>& arguments,
               std::function<void(const FfmpegLine&)> on_line) {
  std::vector<std::string> words = {"ffmpeg",   "-nostdin",  "-hide_banner",
                                    "-nostats", "-loglevel", "repeat+level+info"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::array<int, 2> ends = {-1, -1};
  std::array<int, 2> log = {-1, -1};
  const bool is_connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 &&
                            pipe2(log.data(), O_CLOEXEC) == 0;
  const int error = is_connected ? spawn(process_, std::move(words), ends[1], log[1]) : errno;
  for (const int own : {ends[1], log[1], error != 0 ? ends[0] : -1, error != 0 ? log[0] : -1}) {
    if (own >= 0) close(own);
  }
  if (error == ENOENT)
    fail(ErrorCode::Io,
         "video needs the program ffmpeg: install it, as by 'sudo apt install ffmpeg'");
  if (error != 0)
    fail(ErrorCode::Io, "cannot start ffmpeg: {}", std::generic_category().message(error));
  channel_ = ends[0];
  listener_ = std::thread(listen_to, log[0], std::move(on_line));
}

Ffmpeg::~Ffmpeg() {
  if (listener_.joinable()) kill(process_, SIGKILL);
  wait();
  close(channel_);
}

bool Ffmpeg::send(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(channel_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes = bytes.subspan(sent);
  }
  return true;
}

void Ffmpeg::end_input() const { shutdown(channel_, SHUT_WR); }

bool Ffmpeg::wait() {
  if (listener_.joinable()) {
    end_input();
    listener_.join();
    TEMP_FAILURE_RETRY(waitpid(process_, &status_, 0));
  }
  return status_ == 0;
}

}  // namespace ocellus::cli
