#include <algorithm>
#include <cmath>

#include "tools/common/flags.h"

namespace ocellus::cli {
namespace {

/// The numbers between the `separator`s; none unless `text` is just that.
template <class Number>
std::vector<Number> parse_numbers(const std::string& text, char separator) {
  std::vector<Number> numbers;
  for (const std::string& word : CLI::detail::split(text, separator)) {
    if (!CLI::detail::lexical_cast(CLI::detail::trim_copy(word), numbers.emplace_back())) return {};
  }
  return numbers;
}

}  // namespace

void add_source_options(CLI::App& app, media::SourceOptions& source) {
  app.option_defaults()->group("Streams");
  const auto set_size = [&](const std::string& text) {
    const std::vector<double> sides = parse_numbers<double>(text, 'x');
    const auto is_side = [](double x) { return x >= 1 && x <= INT32_MAX && x == std::floor(x); };
    if (sides.size() != 2 || !std::ranges::all_of(sides, is_side))
      throw CLI::ValidationError("--frame-size", "'" + text + "' is not like 1920x1080");
    source.size = {std::llround(sides[0]), std::llround(sides[1])};
  };
  app.add_option("--every", source.every, "Take only every Nth frame")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000'000).description(""));
  app.add_option_function<std::string>("--frame-size", set_size,
                                       "Of raw or random frames, or to ask a camera for")
      ->type_name("WxH");
  app.add_option("--frame-rate", source.rate,
                 "Of raw frames or a folder (default 25), or to ask a camera for")
      ->type_name("X")
      ->check(CLI::Range(1e-6, 1e6).description(""));
  app.add_option("--camera-format", source.camera_format, "To ask a USB camera for")
      ->type_name("mjpeg|yuyv422|...");
  app.add_flag_function(
      "--live,!--no-live", [&](int64_t on) { source.live = on > 0; },
      "Take the newest frame, and not every one (default: of cameras)");
  app.add_option("--reconnect", source.reconnect_seconds,
                 "How long to try a camera that is lost (default 60)")
      ->type_name("SECONDS")
      ->check(CLI::NonNegativeNumber.description(""));
  app.add_option("--ca-file", source.ca_file, "The certificates that a server's must lead to")
      ->type_name("FILE");
  app.add_flag_callback(
      "--no-verify-tls", [&] { source.verify_tls = false; }, "Accept any server's certificate");
}

void add_tracking_options(CLI::App& app, media::StreamOptions& stream) {
  app.option_defaults()->group("Tracks and counts, of a detector on a stream");
  // Each use of the flag gives from `least` to `most` points.
  const auto add_points = [&](const std::string& flag, const std::string& form, const char* help,
                              size_t least, size_t most,
                              const std::function<void(const media::Polygon&)>& take) {
    const auto parse_all = [=](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) {
        const std::vector<double> numbers = parse_numbers<double>(text, ',');
        if (numbers.size() % 2 != 0 || numbers.size() / 2 < least || numbers.size() / 2 > most)
          throw CLI::ValidationError(flag, "'" + text + "' is not like " + form);
        media::Polygon points;
        for (size_t i = 0; i < numbers.size(); i += 2)
          points.push_back({numbers[i], numbers[i + 1]});
        take(points);
      }
    };
    app.add_option_function<std::vector<std::string>>(flag, parse_all, help)
        ->type_name(form)
        ->allow_extra_args(false);
  };
  app.add_flag("--track", stream.track, "Give each detection a track");
  add_points("--line", "X0,Y0,X1,Y1", "Count the tracks that cross this line, in pixels", 2, 2,
             [&](const media::Polygon& ends) { stream.lines.push_back({ends[0], ends[1]}); });
  add_points("--zone", "X0,Y0,X1,Y1,X2,Y2,...", "Count the tracks inside this polygon", 3, SIZE_MAX,
             [&](const media::Polygon& zone) { stream.zones.push_back(zone); });
  app.add_option("--lost-seconds", stream.lost_seconds,
                 fmt::format("How long a track may be hidden (default {})", stream.lost_seconds))
      ->type_name("SECONDS")
      ->check(CLI::NonNegativeNumber.description(""));
  app.option_defaults()->group("Options");
}

}  // namespace ocellus::cli
