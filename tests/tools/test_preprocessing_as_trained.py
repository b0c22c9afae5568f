"""Crop fractions, bicubic resizing and configuration files, against Pillow."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ocellus
from helpers import call
from photos import SIZES, assert_within_half_a_level, by_pillow, echo, photo, shorter_side

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
CLIP = [0.48145466, 0.4578275, 0.40821073], [0.26862954, 0.26130258, 0.27577711]
OWN = {"image_mean": MEAN, "image_std": STD}
TIMM = {"input_size": [3, 32, 32], "crop_pct": 0.875, "mean": MEAN, "std": STD}
BIT = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 37}, "crop_size": 32}


def down(cut):
    return cut // 2


def feeder(model, device="host"):
    session = ocellus.Session(model, device=device)
    return lambda picture: session.run({"x": np.asarray(picture)})["y"][0]


def write(settings, name="preprocessor_config.json"):
    Path(name).write_text(json.dumps(settings))
    return name


def in_levels(values, mean, std):
    return (values * np.reshape(std, (-1, 1, 1)) + np.reshape(mean, (-1, 1, 1))) * 255


def test_a_bicubic_crop_is_pillows_at_any_size(tools, device):
    network = ocellus.Model.load(tools.save(echo(1, 3, 32, 32)))
    feed = feeder(network.with_preprocessing(crop_fraction=0.875, interpolation="bicubic"), device)
    for size in SIZES:
        picture = photo(*size)
        actual = feed(picture)
        assert_within_half_a_level(actual, by_pillow(picture, shorter_side(picture, 36), (32, 32)))
        assert actual.min() >= 0
        assert actual.max() <= 255


@pytest.mark.parametrize("filter_name", ["bicubic", "bilinear"])
def test_an_enlarged_picture_has_pillows_own_levels(tools, device, filter_name):
    file = write(TIMM | {"interpolation": filter_name})
    model = ocellus.Model.load(tools.save(echo(1, 3, 32, 32))).with_preprocessing(file)
    picture = photo(19, 13)
    resample = Image.Resampling[filter_name.upper()]
    expected = by_pillow(picture, shorter_side(picture, 36), (32, 32), resample)
    (batched,) = ocellus.Predictor(model, device="host").batch([picture])
    for actual in feeder(model, device)(picture), batched.outputs["y"][0]:
        assert np.mean(np.abs(in_levels(actual, MEAN, STD) - expected) > 0.01) < 0.02


@pytest.mark.parametrize(
    ("flags", "resized", "resample"),
    [
        (["--crop-fraction", "0.875"], (53, 36), Image.BILINEAR),
        (["--resize", "39", "--interpolation", "bicubic"], (57, 39), Image.BICUBIC),
        (["--resize", "40x35"], (40, 35), Image.BILINEAR),
        (["--interpolation", "bicubic"], (32, 32), Image.BICUBIC),
    ],
)
def test_flags_resize_and_crop_as_torchvision_does(tools, flags, resized, resample):
    picture = photo(90, 61)
    picture.save("a.png")
    call("convert-model", tools.save(echo(1, 3, 32, 32)), "-o", "a.ocel", *flags)
    (actual,) = tools.run("a.ocel", ["a.png"], "--device", "host")
    assert_within_half_a_level(actual, by_pillow(picture, resized, (32, 32), resample))


# The file; the shorter side, or both; the filter; the halving of a cut; the mean and the deviation.
FORMS = {
    "timm": ({"pretrained_cfg": TIMM}, 36, Image.BICUBIC, None, (MEAN, STD)),
    "timm, old": (TIMM | {"interpolation": "bilinear"}, 36, Image.BILINEAR, None, (MEAN, STD)),
    "timm, squash": (TIMM | {"crop_mode": "squash"}, (36, 36), Image.BICUBIC, None, (MEAN, STD)),
    "Bit": (BIT | OWN, 37, Image.BICUBIC, down, (MEAN, STD)),
    "nested": ({"image_processor": BIT}, 37, Image.BICUBIC, down, CLIP),
    "levels": (BIT | {"do_normalize": False}, 37, Image.BICUBIC, down, (0, 1)),
    "ConvNext": (
        {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 32, "crop_pct": 0.9},
        *(35, Image.BICUBIC, down, (0.5, 0.5)),
    ),
    "CLIP": (
        {"feature_extractor_type": "CLIPFeatureExtractor", "size": 32, "crop_size": 32},
        *(32, Image.BICUBIC, down, CLIP),
    ),
    "DeiT": (
        {"image_processor_type": "DeiTImageProcessorFast", "size": 39, "crop_size": 32} | OWN,
        *((39, 39), Image.BICUBIC, down, (MEAN, STD)),
    ),
    "ViT": (
        {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}},
        *((32, 32), Image.BILINEAR, down, (0.5, 0.5)),
    ),
    "no class": ({"size": 32} | OWN, (32, 32), Image.BILINEAR, down, (MEAN, STD)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_gives_its_librarys_pictures_and_an_open_model_its_size(tools, form):
    settings, side, resample, halve, statistics = FORMS[form]
    network = ocellus.Model.load(tools.save(echo("batch", "channels", "height", "width")))
    feed = feeder(network.with_preprocessing(write(settings)))
    for size in SIZES:
        picture = photo(*size)
        resized = shorter_side(picture, side) if isinstance(side, int) else side
        expected = by_pillow(picture, resized, (32, 32), resample, *filter(None, [halve]))
        assert_within_half_a_level(in_levels(feed(picture), *statistics), expected)


def test_timm_covers_a_size_that_is_no_square(tools):
    network = ocellus.Model.load(tools.save(echo(1, "height", "width", 3)))
    model = network.with_preprocessing(write(TIMM | {"input_size": [3, 42, 21]}))
    picture = photo(90, 61)
    actual = in_levels(feeder(model)(picture).transpose(2, 0, 1), MEAN, STD)
    assert_within_half_a_level(actual, by_pillow(picture, (71, 48), (21, 42)))


def test_flags_override_the_file_in_any_order(tools):
    picture = photo(90, 61)
    picture.save("a.png")
    flags = ("--mean", "0", "--std", "1", "--resize", "40", "--preprocess", write(BIT))
    (actual,) = tools.run(tools.save(echo(1, 3, 32, 32)), ["a.png"], *flags, "--device", "host")
    assert_within_half_a_level(actual, by_pillow(picture, (59, 40), (32, 32), halve=down))


def test_the_models_own_config_names_the_class_that_a_file_leaves_out(tools):
    write({"size": 32})
    write({"model_type": "resnet"}, "config.json")
    model = ocellus.Model.load(tools.save(echo(1, 3, 32, 32))).with_preprocessing(tools.folder)
    picture = photo(90, 61)
    expected = by_pillow(picture, (53, 36), (32, 32), halve=down)
    assert_within_half_a_level(in_levels(feeder(model)(picture), 0.5, 0.5), expected)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (BIT | {"resample": 1}, '"resample": 1'),
        (BIT | {"do_pad": True}, '"do_pad": true'),
        (BIT | {"size": {"shortest_edge": 32, "longest_edge": 64}}, '"longest_edge": 64'),
        (BIT | {"do_center_crop": False}, "each picture gets another size"),
        (BIT | {"size": 30}, "it pads the resized picture"),
        (BIT | {"do_rescale": False}, "do_rescale"),
        (BIT | {"crop_size": 1e12}, "whole pixels"),
        (BIT | {"do_normalize": "false"}, "must be true or false"),
        (BIT | {"image_std": ["0.5"]}, '"image_std": ["0.5"]'),
        (BIT | {"crop_size": 28}, "the preprocessing is for 28x28"),
        ({"image_processor_type": "DonutImageProcessor"}, "DonutImageProcessor"),
        ({"image_processor_type": "DPTImageProcessor", "keep_aspect_ratio": True}, "keep_aspect"),
        ({"size": 32, "equalise": True} | OWN, '"equalise": true'),
        ({"size": 36, "do_center_crop": True, "crop_size": 32} | OWN, "image_processor_type"),
        (TIMM | {"crop_mode": "border"}, '"crop_mode": "border"'),
        (TIMM | {"interpolation": "lanczos"}, '"interpolation": "lanczos"'),
        (TIMM | {"crop_pct": 1.15}, '"crop_pct": 1.15'),
        ({"model_type": "resnet"}, "give transformers' preprocessor_config.json"),
        ([], "one JSON object"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(tools, settings, named):
    path = tools.save(echo(1, 3, 32, 32))
    assert named in tools.refusal(path, "--info", "--preprocess", write(settings))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"crop_fraction": 1.5}, "must be from 0.01 to 1"),
        ({"crop_fraction": float("nan")}, "must be from 0.01 to 1"),
        ({"crop_fraction": 0.9, "fit": "letterbox"}, "needs the fit 'crop'"),
        ({"crop_fraction": 0.9, "resize": 40}, "not both"),
        ({"resize": 31}, "at least the network's 32x32"),
        ({"interpolation": "bicubic", "antialias": False}, "needs antialiasing"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(tools, keywords, message):
    with pytest.raises(ocellus.Error, match=message):
        ocellus.Model.load(tools.save(echo(1, 3, 32, 32))).with_preprocessing(**keywords)
