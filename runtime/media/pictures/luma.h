#pragma once

#include <ocellus/import.h>

#include <utility>

namespace ocellus::media {

/// The shares of red and of blue in luma.
template <class Real>
constexpr std::pair<Real, Real> shares_in_luma(YuvMatrix matrix) {
  if (matrix == YuvMatrix::Bt709) return {0.2126, 0.0722};
  if (matrix == YuvMatrix::Bt2020) return {0.2627, 0.0593};
  return {0.299, 0.114};
}

}  // namespace ocellus::media
