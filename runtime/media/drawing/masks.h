// Tints. Masks are planes of any size, u8 [h, w], that are stretched over the whole canvas.
#pragma once

#include "runtime/media/drawing/canvas.h"

namespace ocellus::media {

/// Tints each pixel by its level: 255 is the full tint.
void tint_by_levels(Canvas& canvas, const Tensor& mask, const Colour& colour);

/// Tints where the mask is 255, with a smooth edge in place of the steps of its pixels. It reads
/// and touches only what lies in `box`.
void tint_object(Canvas& canvas, const Tensor& mask, const Rectangle& box, const Colour& colour);

/// Tints each pixel in its class's colour, but for the background.
void tint_classes(Canvas& canvas, const ClassMap& map);

}  // namespace ocellus::media
