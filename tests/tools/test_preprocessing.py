"""The scale of the mean and the deviation, and how a frame is shrunk."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import ocellus
from detectors import SIDE, yolo
from helpers import call, identity, noise
from tflite_helpers import Tensor, const, pack, single_operator

REFERENCE = ("--device", "reference")
PIXEL = np.array([90, 120, 150])
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
FRAME = np.broadcast_to(PIXEL.astype("u1"), (1, 5, 7, 3)).copy()


def flags_for(mean, std):
    given = {"--mean": mean, "--std": std}
    return [f"{flag}={','.join(map(str, values))}" for flag, values in given.items() if values]


def run(model, frame=FRAME, **options):
    session = ocellus.Session(model, **({"device": "reference"} | options))
    return next(iter(session.run({model.inputs[0].name: frame}).values()))


@pytest.mark.parametrize(
    ("mean", "std", "expected"),
    [
        (MEAN, STD, (PIXEL / 255 - MEAN) / STD),
        ([0.5], [0.5], PIXEL / 127.5 - 1),
        ([0.5], [1], PIXEL / 255 - 0.5),
        (MEAN, [], PIXEL / 255 - MEAN),
        ([0], [0.5], PIXEL / 255 / 0.5),
        ([], STD, PIXEL / 255 / STD),
        ([0], [1], PIXEL),
        ([0], [255], PIXEL / 255),
        ([], [255], PIXEL / 255),
        ([127.5], [127.5], PIXEL / 127.5 - 1),
        ([104, 117, 123], [], PIXEL - [104, 117, 123]),
        ([1, 2, 3], [1], PIXEL - [1, 2, 3]),
    ],
)
def test_statistics_are_taken_on_the_scale_that_they_are_written_for(tools, mean, std, expected):
    path = tools.save(identity(noise(1, 3, 2, 2)))
    (from_flags,) = tools.run(path, [FRAME], *flags_for(mean, std), *REFERENCE)
    from_python = run(ocellus.Model.load(path).with_preprocessing(mean=mean, std=std))
    for actual in (from_flags, from_python):
        np.testing.assert_allclose(actual[0, :, 0, 0], expected, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("mean", "std"),
    [(MEAN, [58.4]), ([0.5], [255]), ([123.7], STD), ([0.5, 116, 104], []), ([0], [0.2, 57, 57])],
)
def test_a_mix_of_the_two_scales_is_refused(tools, mean, std):
    path = tools.save(identity(noise(1, 3, 2, 2)))
    assert "mix the scales" in tools.refusal(path, "--info", *flags_for(mean, std))
    with pytest.raises(ocellus.Error, match="mix the scales"):
        ocellus.Model.load(path).with_preprocessing(mean=mean, std=std)


def test_a_detector_takes_statistics_for_0_to_1(tools):
    network = ocellus.Model.load(tools.save(yolo()))
    detector = network.with_detection("yolo", mean=MEAN, std=STD, fit="stretch")
    seen = run(detector.with_outputs(["images/preprocessing/result"]))
    np.testing.assert_allclose(seen[0, :, 0, 0], (PIXEL / 255 - MEAN) / STD, 1e-5)
    with pytest.raises(ocellus.Error, match=r"std \[255\] mix"):
        network.with_detection("yolo", mean=MEAN)


def test_a_files_own_statistics_are_always_for_0_to_255(tools, shared):
    contents = (shared / "tflite/mobilenet_v1_025_128_uint8.tflite").read_bytes()
    file = schema.ModelT.InitFromPackedBuf(contents)
    notes = file.buffers[next(m.buffer for m in file.metadata if m.name == b"TFLITE_METADATA")]
    changed = notes.data.tobytes().replace(np.float32(127.5).tobytes(), np.float32(0.5).tobytes())
    notes.data = np.frombuffer(changed, np.uint8)
    model = ocellus.Model.from_bytes(pack(file)).with_preprocessing()
    statistics = [f"input/preprocessing/{name}" for name in ("mean", "std")]
    assert [run(model.with_outputs([name])).tolist() for name in statistics] == [[0.5] * 3] * 2


def test_a_picture_feeds_a_u8_input_as_it_is_whatever_its_scale(tools):
    image = Tensor(np.zeros((1, 2, 2, 3), "u1"), scale=(1.08,), zero_point=115)
    contents, _ = single_operator("RESHAPE", [image, const([1, 2, 2, 3])], [image])
    Path("m.tflite").write_bytes(contents)
    Image.fromarray(FRAME[0]).save("photo.png")
    np.testing.assert_array_equal(
        tools.run("m.tflite", ["photo.png"], *REFERENCE)[0][0, 0, 0], PIXEL
    )


def speckled(height, width):
    return np.random.default_rng(0).integers(0, 256, (1, height, width, 3), np.uint8)


def as_pillow(picture, size):
    planes = [Image.fromarray(plane.astype("f4")) for plane in picture.transpose(2, 0, 1)]
    return np.stack([np.array(plane.resize(size, Image.BILINEAR)) for plane in planes])


def as_opencv(picture, size):
    return cv2.resize(picture.astype("f4"), size).transpose(2, 0, 1)


def test_a_frame_is_averaged_when_it_shrinks_unless_the_user_says_no(tools):
    path, frame = tools.save(identity(noise(1, 3, 8, 12))), speckled(61, 90)
    Image.fromarray(frame[0]).save("photo.png")
    call("convert-model", path, "--std", 1, "-o", "m.ocel")
    for model, flags, resize in (
        (path, ["--std", 1], as_pillow),
        ("m.ocel", [], as_pillow),
        (path, ["--no-antialias"], as_opencv),
    ):
        (actual,) = tools.run(model, ["photo.png"], *flags, *REFERENCE)
        np.testing.assert_allclose(actual[0], resize(frame[0], (12, 8)), atol=5e-3)


def test_averaging_compiles_once_for_frames_of_any_size_and_number(tools):
    model = ocellus.Model.load(tools.save(identity(noise(1, 3, 16, 24))))
    session = ocellus.Session(model.with_preprocessing(batch=True), cache_dir="")
    for count, height, width in ((2, 108, 192), (3, 61, 35), (2, 9, 11), (4, 16, 24)):
        frames = np.concatenate([np.roll(speckled(height, width), n, 1) for n in range(count)])
        expected = [as_pillow(frame, (24, 16)) for frame in frames]
        np.testing.assert_allclose(session.run({"x": frames})["y"], expected, atol=5e-3)
    assert session.counters.programs_compiled == 1


@pytest.mark.parametrize("schedule", ["cpu", "gpu"])
def test_averaging_a_yuv_frame_agrees_with_the_reference_backend(tools, schedule):
    path, planes = tools.save(identity(noise(1, 3, 16, 24))), speckled(108, 192)
    inputs = [planes[..., :1].copy(), planes[:, ::2, ::2, 1:].copy()]
    flags = ("--source", "nv12", "--fit", "letterbox")
    (actual,) = tools.run(path, inputs, *flags, "--schedule", schedule)
    np.testing.assert_allclose(actual, tools.run(path, inputs, *flags, *REFERENCE)[0], atol=5e-3)


def test_averaging_keeps_a_flat_colour_exactly(tools):
    model = ocellus.Model.load(tools.save(identity(noise(1, 3, 2, 3)))).with_preprocessing()
    np.testing.assert_array_equal(run(model)[0].transpose(1, 2, 0), FRAME[0, :2, :3])


def test_a_yolo_is_shrunk_as_it_was_trained(tools):
    detector, frame = (
        ocellus.Model.load(tools.save(yolo())).with_detection("yolo"),
        speckled(200, 200),
    )
    seen = run(detector.with_outputs(["images/preprocessing/result"]), frame)
    np.testing.assert_allclose(seen[0] * 255, as_opencv(frame[0], (SIDE, SIDE)), atol=5e-3)
