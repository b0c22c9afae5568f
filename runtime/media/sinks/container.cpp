#include "runtime/media/sinks/container.h"

#include <algorithm>
#include <array>

#include "graph/base/fail.h"
#include "graph/base/files.h"

namespace ocellus::media {
namespace {

constexpr std::array kMp4Sound = {AV_CODEC_ID_AAC,  AV_CODEC_ID_MP3,  AV_CODEC_ID_AC3,
                                  AV_CODEC_ID_EAC3, AV_CODEC_ID_ALAC, AV_CODEC_ID_OPUS};
constexpr std::array kMovSound = {
    AV_CODEC_ID_AAC,       AV_CODEC_ID_MP3,       AV_CODEC_ID_AC3,
    AV_CODEC_ID_EAC3,      AV_CODEC_ID_ALAC,      AV_CODEC_ID_PCM_S16LE,
    AV_CODEC_ID_PCM_S16BE, AV_CODEC_ID_PCM_S24LE, AV_CODEC_ID_PCM_S24BE};
constexpr std::array kMatroskaSound = {
    AV_CODEC_ID_AAC,  AV_CODEC_ID_MP2,    AV_CODEC_ID_MP3,       AV_CODEC_ID_AC3,
    AV_CODEC_ID_EAC3, AV_CODEC_ID_DTS,    AV_CODEC_ID_ALAC,      AV_CODEC_ID_FLAC,
    AV_CODEC_ID_OPUS, AV_CODEC_ID_VORBIS, AV_CODEC_ID_PCM_S16LE, AV_CODEC_ID_PCM_S24LE};
constexpr std::array kWebmSound = {AV_CODEC_ID_OPUS, AV_CODEC_ID_VORBIS};
constexpr std::array kTransportStreamSound = {AV_CODEC_ID_AAC, AV_CODEC_ID_MP2, AV_CODEC_ID_MP3,
                                              AV_CODEC_ID_AC3, AV_CODEC_ID_EAC3};

constexpr auto kContainerFormats = std::to_array<ContainerFormat>({
    {.extension = ".mp4", .muxer = "mp4", .copied_sound = kMp4Sound, .has_edit_list = true},
    {.extension = ".m4v", .muxer = "mp4", .copied_sound = kMp4Sound, .has_edit_list = true},
    {.extension = ".mov", .muxer = "mov", .copied_sound = kMovSound, .has_edit_list = true},
    {.extension = ".mkv", .muxer = "matroska", .copied_sound = kMatroskaSound},
    {.extension = ".webm",
     .muxer = "webm",
     .copied_sound = kWebmSound,
     .sound_encoder = "libopus",
     .is_webm = true},
    // Its sound has no times, so only encoding, which fills the gaps, keeps that in step.
    {.extension = ".avi",
     .muxer = "avi",
     .sound_encoder = "mp2",
     .has_matrix_tag = false,
     .has_fixed_rate = true},
    {.extension = ".ts",
     .muxer = "mpegts",
     .copied_sound = kTransportStreamSound,
     .has_matrix_tag = false},
});

const ContainerFormat& container_format_of(const std::filesystem::path& path) {
  if (const ContainerFormat* format = find_container_format(path)) return *format;
  std::string known;
  for (const ContainerFormat& format : kContainerFormats)
    known += fmt::format("{}{}", known.empty() ? "" : ", ", format.extension);
  fail(ErrorCode::InvalidInput, "{}: a video's name must end in one of {}", path.string(), known);
}

}  // namespace

const ContainerFormat* find_container_format(const std::filesystem::path& path) {
  const std::string extension = lower_case_extension(path);
  const auto found = std::ranges::find(kContainerFormats, extension, &ContainerFormat::extension);
  return found == kContainerFormats.end() ? nullptr : &*found;
}

Container::Container(const std::filesystem::path& path)
    : format_(container_format_of(path)), file_(path) {
  in_context(path.string(), [&] {
    const std::string address = "file:" + file_.temporary().string();
    AVFormatContext* muxer = nullptr;
    av::check(av::avformat_alloc_output_context2(&muxer, nullptr, format_.muxer, address.c_str()),
              "write this format");
    muxer_.reset(muxer);
    av::check(av::avio_open(&muxer_->pb, address.c_str(), AVIO_FLAG_WRITE), "write it");
  });
}

Container::~Container() { av::avio_closep(&muxer_->pb); }

int Container::open_encoder(AVCodecContext& encoder, av::Options& options) const {
  if ((muxer_->oformat->flags & AVFMT_GLOBALHEADER) != 0)
    encoder.flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  return av::avcodec_open2(&encoder, nullptr, options.pointer());
}

AVStream& Container::new_stream(AVRational time_base) {
  AVStream* stream = av::avformat_new_stream(muxer_.get(), nullptr);
  if (stream == nullptr) throw std::bad_alloc();
  stream->time_base = time_base;
  return *stream;
}

AVStream& Container::add_stream(const AVCodecContext& encoder) {
  AVStream& stream = new_stream(encoder.time_base);
  av::check(av::avcodec_parameters_from_context(stream.codecpar, &encoder), "write it");
  return stream;
}

AVStream& Container::add_stream(const AVCodecParameters& parameters, AVRational time_base) {
  AVStream& stream = new_stream(time_base);
  av::check(av::avcodec_parameters_copy(stream.codecpar, &parameters), "write it");
  stream.codecpar->codec_tag = 0;  // Each container has tags of its own.
  return stream;
}

void Container::start() { av::check(av::avformat_write_header(muxer_.get(), nullptr), "write it"); }

void Container::write(AVPacket& packet, AVRational time_base, const AVStream& stream) {
  av::av_packet_rescale_ts(&packet, time_base, stream.time_base);
  packet.stream_index = stream.index;
  av::check(av::av_interleaved_write_frame(muxer_.get(), &packet), "write it");
}

void Container::commit() {
  av::check(av::av_write_trailer(muxer_.get()), "write it");
  av::check(av::avio_closep(&muxer_->pb), "write it");
  file_.commit();
}

}  // namespace ocellus::media
