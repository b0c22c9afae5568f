#include "runtime/media/sources/locations.h"

#include <algorithm>
#include <fstream>
#include <mutex>

#include "graph/base/fail.h"
#include "graph/base/system/cameras.h"
#include "runtime/media/ffmpeg/api.h"

namespace ocellus::media {
namespace {

/// Before FFmpeg 8 its OpenSSL backend takes a certificate for any host. The wheel's is patched.
bool checks_host_names() {
  constexpr int kMajorOfFfmpeg8 = 62;
  const std::string_view configuration = av::avformat_configuration();
  return LIBAVFORMAT_VERSION_MAJOR >= kMajorOfFfmpeg8 ||
         configuration.find("--enable-gnutls") != configuration.npos ||
         configuration.find("--extra-version=ocellus") != configuration.npos;
}

bool rtsp_passes_tls_options() {
  const AVInputFormat* rtsp = av::av_find_input_format("rtsp");
  const AVClass* kind = rtsp == nullptr ? nullptr : rtsp->priv_class;
  return kind != nullptr &&
         av::av_opt_find(&kind, "tls_verify", nullptr, 0, AV_OPT_SEARCH_FAKE_OBJ) != nullptr;
}

std::vector<std::string> list_cameras() {
  AVDeviceInfoList* list = nullptr;
  av::avdevice_list_input_sources(nullptr, os::camera_driver().demuxer, nullptr, &list);
  std::vector<std::string> cameras;
  for (int i = 0; list != nullptr && i < list->nb_devices; ++i) {
    const AVDeviceInfo& device = *list->devices[i];
    const std::span kinds(device.media_types, device.nb_media_types);
    if (std::ranges::count(kinds, AVMEDIA_TYPE_VIDEO) > 0) cameras.emplace_back(device.device_name);
  }
  av::avdevice_free_list_devices(&list);
  return cameras;
}

}  // namespace

Location locate_address(const std::string& address, const SourceOptions& options,
                        bool wants_sound) {
  const bool is_rtsp = address.starts_with("rtsp");
  const bool allows_tls =
      !options.verify_tls || (checks_host_names() && (!is_rtsp || rtsp_passes_tls_options()));
  if (!allows_tls && (address.starts_with("rtsps") || address.starts_with("https"))) {
    fail(ErrorCode::Unsupported,
         "this FFmpeg cannot check the server's certificate: use FFmpeg 8 or Ocellus's Python "
         "wheel, or go without the check (--no-verify-tls, or the option verify_tls)");
  }
  Location location{address, is_rtsp ? "rtsp" : ""};
  // A redirection or a playlist can lead to no other protocol, nor to TLS that is not checked.
  location.connection_options = {
      {"protocol_whitelist", fmt::format("tcp{}{}", is_rtsp ? "" : ",http,httpproxy,crypto",
                                         allows_tls ? ",tls,https" : "")},
      {"tls_verify", options.verify_tls ? "1" : "0"}};
  if (!options.ca_file.empty()) {
    if (!std::ifstream(options.ca_file))
      fail(ErrorCode::Io, "cannot open the certificates in {}", options.ca_file.string());
    location.connection_options["ca_file"] = options.ca_file.string();
  }
  location.options = location.connection_options;
  if (is_rtsp) {
    location.options["rtsp_transport"] = "tcp";
    location.options["allowed_media_types"] = wants_sound ? "video+audio" : "video";
  }
  return location;
}

Location locate_camera(const std::string& camera, const SourceOptions& options) {
  static std::once_flag registered;
  std::call_once(registered, av::avdevice_register_all);
  const os::CameraDriver driver = os::camera_driver();
  Location location{os::camera_address(camera, list_cameras), driver.demuxer};
  if (options.format) {
    const AVPixelFormat format = av::kPixelFormats.at(static_cast<size_t>(*options.format));
    location.options[driver.format_option] = av::av_pix_fmt_desc_get(format)->name;
  }
  if (!options.camera_format.empty()) {
    const AVCodecDescriptor* codec =
        av::avcodec_descriptor_get_by_name(options.camera_format.c_str());
    if (codec == nullptr || driver.option_takes_codecs) {
      location.options[driver.format_option] = options.camera_format;
    } else {
      location.codec = codec->id;
    }
  }
  if (options.size)
    location.options["video_size"] =
        fmt::format("{}x{}", options.size->width, options.size->height);
  if (options.rate) location.options["framerate"] = fmt::format("{}", *options.rate);
  return location;
}

}  // namespace ocellus::media
