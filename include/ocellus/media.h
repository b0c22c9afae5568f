// Pictures, video, tracking and drawing: the library ocellus::media.
#pragma once

#include <ocellus/media/class_map.h>
#include <ocellus/media/coco.h>
#include <ocellus/media/predictor.h>
#include <ocellus/media/tiles.h>
#include <ocellus/media/video_writer.h>
#include <ocellus/ocellus.h>
