// The addresses of cameras. A password may stand in any part of one but its host: in front of that,
// in the path or in the query. So nothing but the scheme and the host is ever shown.
#pragma once

#include <string>
#include <string_view>

namespace ocellus::media {

/// Whether it has "://" in it.
bool is_address(std::string_view text);

/// Of what follows "://", the part that may be shown: "camera.local/***".
std::string masked_after_scheme(std::string_view rest);
/// "rtsp://camera.local/***"
std::string masked_address(std::string_view address);

/// The address with its scheme in lower case. Throws unless it is a well-formed one of RTSP or
/// HTTP, with or without TLS.
std::string checked_address(const std::string& address);

/// A message of FFmpeg's or of a server's, without the words that echo a hidden part of `address`.
std::string without_secrets(std::string_view message, std::string_view address);

}  // namespace ocellus::media
