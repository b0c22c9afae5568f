// FFmpeg's functions, from 5.1 on. Call av::av_read_frame(...): the plain name does not link.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavdevice/avdevice.h>
#include <libavformat/avformat.h>
#include <libavutil/audio_fifo.h>
#include <libavutil/imgutils.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswresample/swresample.h>
#include <libswscale/swscale.h>
}

#include <array>

#include "runtime/media/ffmpeg/libraries.h"

namespace ocellus::media::av {

/// In the order of PixelFormat.
inline constexpr std::array kPixelFormats = {
    AV_PIX_FMT_RGB24, AV_PIX_FMT_BGR24,   AV_PIX_FMT_GRAY8,   AV_PIX_FMT_NV12,
    AV_PIX_FMT_NV21,  AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUYV422, AV_PIX_FMT_UYVY422};

// A template's argument loses attributes such as alloc_size, which no call needs.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-attributes"
#define OCELLUS_FFMPEG(library, name) \
  inline constinit const Function<decltype(&::name)> name(Library::library, #name)

OCELLUS_FFMPEG(Util, av_audio_fifo_alloc);
OCELLUS_FFMPEG(Util, av_audio_fifo_free);
OCELLUS_FFMPEG(Util, av_audio_fifo_read);
OCELLUS_FFMPEG(Util, av_audio_fifo_size);
OCELLUS_FFMPEG(Util, av_audio_fifo_write);
OCELLUS_FFMPEG(Util, av_buffer_create);
OCELLUS_FFMPEG(Util, av_channel_layout_copy);
OCELLUS_FFMPEG(Util, av_channel_layout_default);
OCELLUS_FFMPEG(Util, av_d2q);
OCELLUS_FFMPEG(Util, av_dict_free);
OCELLUS_FFMPEG(Util, av_dict_get);
OCELLUS_FFMPEG(Util, av_dict_parse_string);
OCELLUS_FFMPEG(Util, av_dict_set);
OCELLUS_FFMPEG(Util, av_dict_set_int);
OCELLUS_FFMPEG(Util, av_frame_alloc);
OCELLUS_FFMPEG(Util, av_frame_clone);
OCELLUS_FFMPEG(Util, av_frame_copy_props);
OCELLUS_FFMPEG(Util, av_frame_free);
OCELLUS_FFMPEG(Util, av_frame_get_buffer);
OCELLUS_FFMPEG(Util, av_frame_get_side_data);
OCELLUS_FFMPEG(Util, av_frame_make_writable);
OCELLUS_FFMPEG(Util, av_frame_unref);
OCELLUS_FFMPEG(Util, av_free);
OCELLUS_FFMPEG(Util, av_get_pix_fmt);
OCELLUS_FFMPEG(Util, av_image_copy_plane);
OCELLUS_FFMPEG(Util, av_log_default_callback);
OCELLUS_FFMPEG(Util, av_malloc);
OCELLUS_FFMPEG(Util, av_opt_find);
OCELLUS_FFMPEG(Util, av_opt_set);
OCELLUS_FFMPEG(Util, av_opt_set_int);
OCELLUS_FFMPEG(Util, av_pix_fmt_desc_get);
OCELLUS_FFMPEG(Util, av_reduce);
OCELLUS_FFMPEG(Util, av_rescale_q);
OCELLUS_FFMPEG(Util, av_samples_copy);
OCELLUS_FFMPEG(Util, av_samples_set_silence);
OCELLUS_FFMPEG(Util, av_strerror);

OCELLUS_FFMPEG(Codec, av_new_packet);
OCELLUS_FFMPEG(Codec, av_packet_alloc);
OCELLUS_FFMPEG(Codec, av_packet_clone);
OCELLUS_FFMPEG(Codec, av_packet_copy_props);
OCELLUS_FFMPEG(Codec, av_packet_free);
OCELLUS_FFMPEG(Codec, av_packet_rescale_ts);
OCELLUS_FFMPEG(Codec, av_packet_unref);
OCELLUS_FFMPEG(Codec, avcodec_alloc_context3);
OCELLUS_FFMPEG(Codec, avcodec_descriptor_get);
OCELLUS_FFMPEG(Codec, avcodec_descriptor_get_by_name);
OCELLUS_FFMPEG(Codec, avcodec_find_decoder);
OCELLUS_FFMPEG(Codec, avcodec_find_encoder);
OCELLUS_FFMPEG(Codec, avcodec_find_encoder_by_name);
OCELLUS_FFMPEG(Codec, avcodec_free_context);
OCELLUS_FFMPEG(Codec, avcodec_get_class);
OCELLUS_FFMPEG(Codec, avcodec_get_name);
OCELLUS_FFMPEG(Codec, avcodec_open2);
OCELLUS_FFMPEG(Codec, avcodec_parameters_alloc);
OCELLUS_FFMPEG(Codec, avcodec_parameters_copy);
OCELLUS_FFMPEG(Codec, avcodec_parameters_free);
OCELLUS_FFMPEG(Codec, avcodec_parameters_from_context);
OCELLUS_FFMPEG(Codec, avcodec_parameters_to_context);
OCELLUS_FFMPEG(Codec, avcodec_receive_frame);
OCELLUS_FFMPEG(Codec, avcodec_receive_packet);
OCELLUS_FFMPEG(Codec, avcodec_send_frame);
OCELLUS_FFMPEG(Codec, avcodec_send_packet);

OCELLUS_FFMPEG(Format, av_find_input_format);
OCELLUS_FFMPEG(Format, av_guess_format);
OCELLUS_FFMPEG(Format, av_guess_frame_rate);
OCELLUS_FFMPEG(Format, av_guess_sample_aspect_ratio);
OCELLUS_FFMPEG(Format, av_interleaved_write_frame);
OCELLUS_FFMPEG(Format, av_probe_input_buffer2);
OCELLUS_FFMPEG(Format, av_read_frame);
OCELLUS_FFMPEG(Format, av_write_trailer);
OCELLUS_FFMPEG(Format, avformat_alloc_context);
OCELLUS_FFMPEG(Format, avformat_alloc_output_context2);
OCELLUS_FFMPEG(Format, avformat_close_input);
OCELLUS_FFMPEG(Format, avformat_configuration);
OCELLUS_FFMPEG(Format, avformat_find_stream_info);
OCELLUS_FFMPEG(Format, avformat_free_context);
OCELLUS_FFMPEG(Format, avformat_index_get_entries_count);
OCELLUS_FFMPEG(Format, avformat_index_get_entry);
OCELLUS_FFMPEG(Format, avformat_network_init);
OCELLUS_FFMPEG(Format, avformat_new_stream);
OCELLUS_FFMPEG(Format, avformat_open_input);
OCELLUS_FFMPEG(Format, avformat_query_codec);
OCELLUS_FFMPEG(Format, avformat_write_header);
OCELLUS_FFMPEG(Format, avio_alloc_context);
OCELLUS_FFMPEG(Format, avio_closep);
OCELLUS_FFMPEG(Format, avio_context_free);
OCELLUS_FFMPEG(Format, avio_open);
OCELLUS_FFMPEG(Format, avio_open2);
OCELLUS_FFMPEG(Format, avio_read_partial);
OCELLUS_FFMPEG(Format, avio_seek);
OCELLUS_FFMPEG(Format, avio_size);

OCELLUS_FFMPEG(Scale, sws_alloc_context);
OCELLUS_FFMPEG(Scale, sws_freeContext);
OCELLUS_FFMPEG(Scale, sws_getCachedContext);
OCELLUS_FFMPEG(Scale, sws_getCoefficients);
OCELLUS_FFMPEG(Scale, sws_getContext);
OCELLUS_FFMPEG(Scale, sws_init_context);
OCELLUS_FFMPEG(Scale, sws_scale);
OCELLUS_FFMPEG(Scale, sws_setColorspaceDetails);

OCELLUS_FFMPEG(Resample, swr_alloc);
OCELLUS_FFMPEG(Resample, swr_convert_frame);
OCELLUS_FFMPEG(Resample, swr_free);

OCELLUS_FFMPEG(Device, avdevice_free_list_devices);
OCELLUS_FFMPEG(Device, avdevice_list_input_sources);
OCELLUS_FFMPEG(Device, avdevice_register_all);

#undef OCELLUS_FFMPEG
#pragma GCC diagnostic pop

}  // namespace ocellus::media::av
