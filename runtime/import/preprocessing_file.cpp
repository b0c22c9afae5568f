// The files in which transformers and timm say how a model's pictures are prepared.
#include <ocellus/import.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "graph/base/fail.h"
#include "graph/base/files.h"
#include "runtime/import/preprocessing.h"

namespace ocellus {
namespace {

using Settings = nlohmann::json;

template <class... Args>
void expect_setting(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::InvalidInput, format, std::forward<Args>(args)...);
}

std::string show_setting(std::string_view key, const Settings& value) {
  constexpr size_t kLongest = 80;
  return fmt::format("\"{}\": {}", key, value.dump(-1, ' ', true).substr(0, kLongest));
}

[[noreturn]] void refuse_step(std::string_view key, const Settings& value, std::string_view why) {
  fail(ErrorCode::Unsupported, "the step {} is not supported: {}", show_setting(key, value), why);
}

/// Copying or printing a value recurses, unlike parsing it.
bool is_nested_at_most(const Settings& value, int depth) {
  if (!value.is_structured()) return true;
  return depth > 0 && std::all_of(value.begin(), value.end(), [&](const Settings& inner) {
           return is_nested_at_most(inner, depth - 1);
         });
}

Settings read_settings(const std::filesystem::path& path) {
  // A detector's config.json with 20,000 labels has about 1 MB.
  constexpr size_t kMostBytes = 16 << 20;
  constexpr int kMostDepth = 32;
  const MappedFile file = map_file(path);
  expect_setting(file.bytes.size() <= kMostBytes, "it has over {} MiB, so it is no configuration",
                 kMostBytes >> 20);
  expect_setting(!file.text().starts_with("\xff\xfe") && !file.text().starts_with("\xfe\xff"),
                 "it is UTF-16: save it as UTF-8");
  try {
    Settings all = Settings::parse(file.text());
    expect_setting(is_nested_at_most(all, kMostDepth), "the JSON is nested more than {} deep",
                   kMostDepth);
    expect_setting(all.is_object(), "it must hold one JSON object");
    return all;
  } catch (const Settings::exception& error) {
    const std::string_view message = error.what();
    fail(ErrorCode::InvalidInput, "it is not JSON: {}", message.substr(message.find(']') + 2));
  }
}

/// An object's members. One that is null counts as absent.
class Fields {
 public:
  /// What `given` lacks is taken from the `defaults`.
  Fields(const Settings& given, Settings defaults) : all_(std::move(defaults)) {
    for (const auto& [key, value] : given.items()) {
      if (!value.is_null()) all_[key] = value;
    }
  }

  const Settings& all() const { return all_; }
  bool has(const std::string& key) const { return all_.contains(key); }
  const Settings& at(const std::string& key) const {
    expect_setting(has(key), "\"{}\" is missing", key);
    return all_[key];
  }
  void expect(bool condition, const std::string& key, std::string_view form) const {
    expect_setting(condition, "{} must be {}", show_setting(key, at(key)), form);
  }
  bool is_on(const std::string& key) const {
    if (!has(key)) return false;
    expect(at(key).is_boolean(), key, "true or false");
    return at(key).get<bool>();
  }
  double positive(const std::string& key) const {
    expect(at(key).is_number() && at(key) > 0, key, "a positive number");
    return at(key).get<double>();
  }
  /// `value` is a part of the member `key`.
  int64_t side(const std::string& key, const Settings& value) const {
    expect(value.is_number() && value >= 1 && value <= kLongestSide &&
               std::fmod(value.get<double>(), 1) == 0,
           key, fmt::format("in whole pixels, from 1 to {}", kLongestSide));
    return value.get<int64_t>();
  }
  /// An integer, a list of a height and a width, or an object with those.
  FrameSize sides(const std::string& key) const {
    const Settings& value = at(key);
    if (value.is_array() && value.size() == 2) return {side(key, value[1]), side(key, value[0])};
    if (!value.is_object()) return {side(key, value), side(key, value)};
    expect(value.contains("height") && value.contains("width"), key, "a height and a width");
    return {side(key, value["width"]), side(key, value["height"])};
  }
  std::vector<float> levels(const std::string& key, double factor) const {
    std::vector<float> values;
    for (const Settings& each : at(key).is_array() ? at(key) : Settings::array({at(key)})) {
      expect(each.is_number(), key, "a number, or one for each channel");
      values.push_back(static_cast<float>(each.get<double>() * factor));
    }
    expect(!values.empty(), key, "a number, or one for each channel");
    return values;
  }

 private:
  Settings all_;
};

int64_t side_before_crop(const Fields& fields, int64_t side, double fraction) {
  fields.expect(fraction <= 1 && fraction >= kLeastCropFraction, "crop_pct",
                fmt::format("from {} to 1", kLeastCropFraction));
  return static_cast<int64_t>(static_cast<double>(side) / fraction);
}

Preprocessing read_timm(const Settings& given) {
  const Fields fields(given, Settings::parse(R"({
      "input_size": [3, 224, 224], "interpolation": "bicubic", "crop_pct": 0.875,
      "crop_mode": "center", "mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]})"));
  const Settings& shape = fields.at("input_size");
  fields.expect(shape.is_array() && shape.size() == 3, "input_size",
                "channels, a height and a width");
  const Settings& filter = fields.at("interpolation");
  if (filter != "bicubic" && filter != "bilinear")
    refuse_step("interpolation", filter, "the filters are bilinear and bicubic");
  const Settings& mode = fields.at("crop_mode");
  if (mode != "center" && mode != "squash")
    refuse_step("crop_mode", mode, "the modes are center and squash");
  const FrameSize size = {fields.side("input_size", shape[2]), fields.side("input_size", shape[1])};
  const double fraction = fields.positive("crop_pct");
  if (fraction > 1) refuse_step("crop_pct", fraction, "it pads the picture");
  return {.mean = fields.levels("mean", 255),
          .std = fields.levels("std", 255),
          .fit = mode == "center" ? Fit::Crop : Fit::Stretch,
          .interpolation = filter == "bicubic" ? Interpolation::Bicubic : Interpolation::Bilinear,
          .resize = FrameSize{side_before_crop(fields, size.width, fraction),
                              side_before_crop(fields, size.height, fraction)},
          .size = size};
}

/// For each of transformers' image processors that is understood, how its defaults differ from
/// those of the first. `models` are the values of `model_type` that use it. A processor that is
/// `like` another starts from that one's.
constexpr std::string_view kProcessors = R"({
  "": {"do_resize": true, "do_rescale": true, "do_normalize": true, "resample": 2,
       "rescale_factor": 0.00392156862745098, "default_to_square": true},
  "ViT": {"like": "", "size": 224, "image_mean": 0.5, "image_std": 0.5,
          "models": ["vit", "vit_mae", "vit_msn", "swin", "swinv2", "dinat", "swiftformer"]},
  "Beit": {"like": "ViT", "resample": 3, "crop_size": 224, "models": ["beit", "data2vec-vision"]},
  "DeiT": {"like": "Beit", "size": 256, "do_center_crop": true, "models": ["deit"]},
  "DPT": {"like": "ViT", "resample": 3, "size": 384, "models": ["dpt"]},
  "Siglip": {"like": "ViT", "resample": 3, "size": {"height": 224, "width": 224},
             "default_to_square": false, "models": ["siglip"]},
  "ConvNext": {"like": "ViT", "resample": 3, "size": 384, "crop_pct": 0.875,
               "default_to_square": false,
               "models": ["convnext", "convnextv2", "resnet", "regnet", "cvt"]},
  "MobileNetV1": {"like": "ViT", "size": 256, "default_to_square": false, "do_center_crop": true,
                  "crop_size": 224, "models": ["mobilenet_v1"]},
  "MobileNetV2": {"like": "MobileNetV1", "models": ["mobilenet_v2"]},
  "MobileViT": {"like": "MobileNetV1", "resample": 3, "size": 224, "crop_size": 256,
                "do_flip_channel_order": true, "models": ["mobilevit", "mobilevitv2"]},
  "CLIP": {"like": "MobileNetV1", "resample": 3, "size": 224, "models": ["clip"],
           "image_mean": [0.48145466, 0.4578275, 0.40821073],
           "image_std": [0.26862954, 0.26130258, 0.27577711]},
  "ChineseCLIP": {"like": "CLIP", "models": ["chinese_clip"]},
  "Bit": {"like": "CLIP", "models": ["bit", "dinov2", "focalnet", "hiera"]},
  "Blip": {"like": "CLIP", "size": 384, "default_to_square": true, "do_center_crop": false,
           "models": ["blip"]},
  "DINOv3ViT": {"like": "ViT", "image_mean": [0.485, 0.456, 0.406],
                "image_std": [0.229, 0.224, 0.225], "models": ["dinov3_vit"]},
  "Pvt": {"like": "DINOv3ViT", "resample": 3, "models": ["pvt", "pvt_v2"]},
  "Segformer": {"like": "DINOv3ViT", "size": 512, "models": ["segformer", "upernet"]},
  "Levit": {"like": "Pvt", "default_to_square": false, "do_center_crop": true, "crop_size": 224,
            "models": ["levit"]},
  "PoolFormer": {"like": "Levit", "crop_pct": 0.9, "models": ["poolformer"]},
  "RTDetr": {"like": "DINOv3ViT", "size": {"height": 640, "width": 640}, "do_normalize": false,
             "default_to_square": false, "models": ["rt_detr", "rt_detr_v2"]},
  "Detr": {"like": "DINOv3ViT", "size": {"shortest_edge": 800, "longest_edge": 1333},
           "default_to_square": false, "models": ["detr"]}
})";

Settings defaults_of(const Settings& processors, const std::string& name) {
  const Settings& own = processors.at(name);
  Settings all = own.contains("like") ? defaults_of(processors, own["like"]) : own;
  all.update(own);
  return all;
}

/// Its key in `processors`. As in transformers, the model's own config.json decides where the file
/// names no class.
std::string processor_of(const Settings& given, const Settings& processors,
                         const std::filesystem::path& model_config) {
  const auto refuse = [](std::string_view key, const Settings& name) {
    fail(ErrorCode::Unsupported,
         "the steps of {} are not known. If it only resizes, crops the centre and normalises, "
         "name the class BitImageProcessor in the file",
         show_setting(key, name));
  };
  for (const char* key : {"image_processor_type", "feature_extractor_type"}) {
    if (given.value(key, Settings()).is_null()) continue;
    const std::string whole = given[key].is_string() ? given[key].get<std::string>() : "";
    const std::string name =
        whole.substr(0, std::min(whole.find("ImageProcessor"), whole.find("FeatureExtractor")));
    if (name.empty() || !processors.contains(name)) refuse(key, given[key]);
    return name;
  }
  if (std::error_code ignored; !exists(model_config, ignored)) return "";
  const Settings type = in_context(model_config.string(), [&] {
    return read_settings(model_config).value("model_type", Settings());
  });
  for (const auto& [name, own] : processors.items()) {
    if (std::ranges::count(own.value("models", Settings::array()), type) > 0) return name;
  }
  if (!type.is_null()) refuse("model_type", type);
  return "";
}

/// A class that is known ignores the keys that it has no use for. Without one, any could be a step.
void refuse_other_steps(const Fields& fields, const std::string& processor) {
  constexpr auto kHarmless = std::to_array<std::string_view>(
      {"crop_size", "data_format", "default_to_square", "do_center_crop", "do_convert_annotations",
       "do_convert_rgb", "do_flip_channel_order", "do_normalize", "do_reduce_labels", "do_rescale",
       "do_resize", "image_mean", "image_std", "processor_class", "reduce_labels", "resample",
       "rescale_factor", "size", "transformers_version"});
  constexpr auto kSteps = std::to_array<std::string_view>(
      {"auto_map", "ensure_multiple_of", "keep_aspect_ratio", "max_size", "size_divisor"});
  for (const auto& [key, value] : fields.all().items()) {
    const bool is_off = value == false || (key == "ensure_multiple_of" && value == 1);
    if (is_off || std::ranges::count(kHarmless, key) > 0) continue;
    if (processor.empty() || key.starts_with("do_") || std::ranges::count(kSteps, key) > 0)
      refuse_step(key, value, "pictures can be resized, cropped in the centre and normalised");
  }
}

/// Sets `fit` and `resize`, and `size` if the processor's own resizing crops too.
void read_resizing(const Fields& fields, const std::string& processor, Preprocessing& how) {
  const Settings& filter = fields.at("resample");
  if (filter != 2 && filter != 3)
    refuse_step("resample", filter, "the filters are 2, bilinear, and 3, bicubic");
  how.interpolation = filter == 3 ? Interpolation::Bicubic : Interpolation::Bilinear;

  const Settings& size = fields.at("size");
  const auto names = [&](const char* key) {
    return size.is_object() && !size.value(key, Settings()).is_null();
  };
  for (const char* key : {"longest_edge", "max_height", "max_width"}) {
    if (names(key)) refuse_step(key, size[key], "a picture must get one size");
  }
  expect_setting(!processor.empty() || !size.is_number() || !fields.is_on("do_center_crop"),
                 "{} may be the shorter side or both: name the class in \"image_processor_type\"",
                 show_setting("size", size));
  const bool is_shorter_side =
      names("shortest_edge") || (size.is_number() && !fields.is_on("default_to_square"));
  FrameSize resize;
  if (names("shortest_edge")) {
    resize.width = resize.height = fields.side("size", size["shortest_edge"]);
  } else {
    resize = fields.sides("size");
  }
  how.fit = is_shorter_side ? Fit::Crop : Fit::Stretch;
  const auto widen = [&] {
    for (int64_t* side : {&resize.width, &resize.height})
      *side = side_before_crop(fields, *side, fields.positive("crop_pct"));
  };
  if (processor == "ConvNext") {
    constexpr int64_t kLeastStretched = 384;
    fields.expect(is_shorter_side, "size", "a shortest_edge");
    how.size = resize;
    if (resize.width >= kLeastStretched) how.fit = Fit::Stretch;
    if (how.fit == Fit::Crop) widen();
  } else if (processor == "PoolFormer") {
    if (resize.width == resize.height) how.fit = Fit::Crop;
    widen();
  } else if (processor == "Levit" && is_shorter_side) {
    resize.width = resize.height =
        static_cast<int64_t>(256.0 / 224 * static_cast<double>(resize.width));
  }
  how.resize = resize;
}

void read_geometry(const Fields& fields, const std::string& processor, Preprocessing& how) {
  if (fields.is_on("do_resize")) read_resizing(fields, processor, how);
  // DPT's processor has no crop, whatever the file says.
  if (fields.is_on("do_center_crop") && processor != "DPT") {
    const FrameSize crop = fields.sides("crop_size");
    if (!how.resize) refuse_step("do_center_crop", true, "it needs \"do_resize\"");
    if (how.size.value_or(crop) != crop) refuse_step("do_center_crop", true, "it is a second crop");
    if (crop.width > how.resize->width || crop.height > how.resize->height)
      refuse_step("crop_size", fields.at("crop_size"), "it pads the resized picture");
    how.size = crop;
  } else if (!how.size) {
    if (how.fit == Fit::Crop)
      refuse_step("size", fields.at("size"), "without a crop, each picture gets another size");
    how.size = how.resize;
  }
  if (how.fit == Fit::Stretch && how.resize == how.size) how.resize.reset();
}

Preprocessing read_transformers(const Settings& given, const std::filesystem::path& model_config) {
  const Settings processors = Settings::parse(kProcessors);
  const std::string processor = processor_of(given, processors, model_config);
  const Fields fields(given, defaults_of(processors, processor));
  Preprocessing how{.mean = {0}, .crop_rounding = CropRounding::Down};
  refuse_other_steps(fields, processor);
  read_geometry(fields, processor, how);
  const double unit = fields.is_on("do_rescale") ? 1 / fields.positive("rescale_factor") : 1;
  how.std = {static_cast<float>(unit)};
  // MobileViT's processor never normalises, and it alone reverses the channels.
  if (processor == "MobileViT") {
    if (fields.is_on("do_flip_channel_order")) how.order = ChannelOrder::Bgr;
  } else if (fields.is_on("do_normalize")) {
    how.mean = fields.levels("image_mean", unit);
    how.std = fields.levels("image_std", unit);
  }
  return how;
}

Preprocessing read_either(const std::filesystem::path& path) {
  const Settings all = read_settings(path);
  const auto part = [&](const char* key) { return all.value(key, Settings()); };
  const std::filesystem::path model_config = path.parent_path() / "config.json";
  if (part("pretrained_cfg").is_object()) return read_timm(all["pretrained_cfg"]);
  if (all.contains("input_size") && all.contains("mean")) return read_timm(all);
  if (part("image_processor").is_object())
    return read_transformers(all["image_processor"], model_config);
  for (const char* key : {"image_processor_type", "feature_extractor_type", "image_mean", "size"}) {
    if (all.contains(key)) return read_transformers(all, model_config);
  }
  fail(ErrorCode::InvalidInput,
       "it says nothing of pictures: give transformers' preprocessor_config.json, or timm's "
       "config.json");
}

}  // namespace

Preprocessing read_preprocessing(const std::filesystem::path& path) {
  if (std::error_code ignored; is_directory(path, ignored)) {
    for (const char* name : {"preprocessor_config.json", "processor_config.json", "config.json"}) {
      if (is_regular_file(path / name, ignored)) return read_preprocessing(path / name);
    }
    fail(ErrorCode::Io, "{}: the folder has no preprocessor_config.json and no config.json",
         path.string());
  }
  return in_context(path.string(), [&] {
    Preprocessing how = read_either(path);
    how.whole_levels = true;
    // They would be taken for figures on the scale of 0..1.
    const auto is_fraction = [](float level) { return level != 0 && std::abs(level) < 1; };
    if (std::ranges::any_of(how.mean, is_fraction) || std::ranges::any_of(how.std, is_fraction)) {
      fail(ErrorCode::Unsupported,
           "its mean or its deviation is under one level of 0..255, so it is for pictures that "
           "are scaled already: see \"do_rescale\"");
    }
    return how;
  });
}

}  // namespace ocellus
