"""The recipe for MediaPipe's hands, and AlignBoxes' angle and shift."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node
from PIL import Image

import frames
import ocellus
from helpers import FULL, ROOT, make_model
from mediapipe_hands import MediaPipe, networks, pointing_hand

RECIPE = ROOT / "models/recipes/hand_landmarks.json"


def align(device, points, **attributes):
    """The matrix of the box from (40, 20) to (80, 40) in a frame of 200 x 100, for 4 x 2 pixels."""
    inputs = {
        "boxes": np.float32([[0.2, 0.2, 0.4, 0.4]]),
        "points": np.float32([points]) / np.float32([200, 100]),
        "image": np.zeros((1, 100, 200, 1), np.float32),
    }
    node = {"op": "AlignBoxes", "inputs": list(inputs), "outputs": ["y"]}
    description = {
        "inputs": [{"name": name, "type": "f32", "shape": x.shape} for name, x in inputs.items()],
        "nodes": [node | {"attributes": {"size": [2, 4], **attributes}}],
        "outputs": ["y"],
    }
    Path("align.json").write_text(json.dumps(description))
    return ocellus.Session("align.json", device=device, cache_dir="cache").run(inputs)["y"][0]


def test_the_crop_has_the_second_point_at_the_angle_and_is_shifted_along_its_own_axes(
    tools, device
):
    # The points lead to the right, so the crop's top is the frame's right. Its centre moves by 10
    # that way and by 10 down, to (70, 40). Its first pixel lies 5 right of that and 15 above.
    matrix = align(device, [[10, 10], [30, 10]], angle=90, shift=[0.25, -0.5])
    np.testing.assert_allclose(matrix, [[0, -10, 74.5], [10, 0, 24.5]], atol=1e-4)


@pytest.mark.parametrize(("points", "angle"), [([[0, 50], [30, 20]], 45), ([[5, 5], [5, 5]], 90)])
def test_points_that_have_the_angle_or_that_coincide_leave_the_crop_upright(tools, points, angle):
    matrix = align("host", points, angle=angle)
    np.testing.assert_allclose(matrix, [[10, 0, 44.5], [0, 10, 24.5]], atol=1e-4)


def test_a_shift_needs_two_numbers(tools):
    with pytest.raises(ocellus.Error, match="'shift' must be"):
        align("host", [[0, 0], [1, 1]], shift=[0.5])


def made_up_recipe(tools, presence):
    """Its networks see a 20-pixel palm that points right, and landmarks along the crop's axis."""

    def save(name, side, outputs):
        nodes = [make_node("ReduceMin", ["x"], ["least"], keepdims=0)]
        nodes += [make_node("Add", [f"{key}_own", "least"], [key]) for key in outputs]
        constants = {f"{key}_own": np.float32(value) for key, value in outputs.items()}
        inputs = {"x": np.zeros((1, side, side, 3), np.float32)}
        tools.save(make_model(nodes, inputs, constants, list(outputs)), f"{name}_full.onnx")

    codes, logits = np.zeros((1, 2016, 18)), np.full((1, 2016, 1), -9.0)
    anchor = 2 * (11 * 24 + 7)  # Its centre is at (60, 92).
    codes[0, anchor, :10], logits[0, anchor] = [0, 0, 20, 20, -9, 0, 0, 0, 9, 0], 0.4
    save("palm_detection", 192, {"codes": codes, "logits": logits})
    joints = np.column_stack([np.full(21, 168), np.linspace(224, 0, 21), np.full(21, 22.4)])
    save(
        "hand_landmark",
        224,
        {"joints": joints.reshape(1, 63), "flag": [[presence]], "side": [[0.7]]},
    )
    Path("hands.json").write_text(RECIPE.read_text().replace(".tflite", ".onnx"))
    Image.new("RGB", (768, 384)).save("photo.png")
    return tools.run("hands.json", ["photo.png"], "--device", "host", "--draw")


def test_landmarks_come_back_from_the_turned_crop_and_are_joined(tools):
    boxes, scores, landmarks, presence, handedness = made_up_recipe(tools, 0.9)
    # The frame is four times the network's image, whose bar is 48 high. So the palm's centre is at
    # (240, 176), and the crop's at (280, 176), with a side of 208.
    np.testing.assert_allclose(boxes, [[200, 136, 280, 216]], atol=1e-3)
    expected = np.column_stack([np.linspace(176, 384, 21), np.full(21, 228), np.full(21, 52)])
    np.testing.assert_allclose(landmarks, expected[None], atol=1e-3)
    np.testing.assert_allclose([scores, presence, handedness], [[0.5987], [0.9], [0.7]], atol=1e-4)
    # The last joint of the little finger.
    red, green, blue = np.array(Image.open("out/drawn.png"))[227, 378]
    assert min(red, blue) > 2 * int(green) > 0


def test_a_palm_whose_crop_shows_no_hand_is_dropped(tools):
    assert [len(output) for output in made_up_recipe(tools, 0.4)] == [0] * 5


@pytest.mark.skipif(not FULL, reason="needs OCELLUS_FULL_TESTS")
def test_a_real_hand_has_mediapipes_landmarks_at_every_angle(tools):
    if networks() is None or pointing_hand() is None:
        pytest.skip("needs MediaPipe and Ultralytics, which `tools/dev bench hands` installs")
    model = ocellus.Model.load(RECIPE, weight_folders=[networks()])
    predictor, peer = ocellus.Predictor(model, cache_dir="cache"), MediaPipe()
    distances = []
    for degrees in range(0, 360, 45):
        rgb = pointing_hand(degrees)
        ours = predictor(rgb).outputs
        ((same_steps, presence, handedness),) = frames.hand_landmarks(networks(), rgb.astype("f4"))
        assert np.linalg.norm(ours["landmarks"] - same_steps, axis=-1).max() <= 0.5
        np.testing.assert_allclose(
            [ours["presence"], ours["handedness"]], [[presence], [handedness]], atol=0.01
        )
        ((theirs, is_right),) = peer.hands(rgb)
        assert (ours["handedness"][0] > 0.5) == is_right
        ((moved, _),) = peer.hands(np.roll(rgb, (1, 1), (0, 1)))
        pair = np.stack([ours["landmarks"][0], moved - [1, 1, 0]])
        distances.append(np.linalg.norm(pair - theirs, axis=-1).mean(1))
    # MediaPipe samples its crops about a pixel from ours, so its own answer to that is the measure.
    from_ours, from_itself = np.mean(distances, 0)
    print(f"{from_ours:.1f} pixels from MediaPipe, which moves by {from_itself:.1f}")
    assert from_ours < 1.5 * from_itself
