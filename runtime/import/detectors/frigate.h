// Detectors that give the boxes which Frigate's own detectors make of a network's outputs.
#pragma once

#include <ocellus/import.h>

#include <array>

namespace ocellus {

enum class FrigateType : std::uint8_t { Ssd, Yolox, YoloNas, YoloGeneric, Dfine, RfDetr };
/// As Frigate sends them.
constexpr std::array<std::string_view, 6> kFrigateTypeNames = {"ssd",         "yolox", "yolonas",
                                                               "yologeneric", "dfine", "rfdetr"};

/// The outputs are the best `capacity` boxes, as y0, x0, y1, x1 in fractions of the image; their
/// scores; and their classes. The input stays the network's image. With `takes_levels` it becomes
/// u8 [1, H, W, 3], which is scaled as the network was trained, and keeps its order of channels.
Model with_frigate_decoding(const Model& network, FrigateType type, int64_t capacity,
                            bool takes_levels);

}  // namespace ocellus
