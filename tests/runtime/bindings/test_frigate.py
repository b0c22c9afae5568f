"""`python -m ocellus frigate`, with a client that behaves as Frigate's plugin does."""

import itertools
import json
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from flatbuffers import flexbuffers
from onnx.helper import make_node
from PIL import Image

import ocellus
from detectors import CELLS, SIDE, Candidates, network, yolo
from frigate import as_floats, peer_of
from frigate_client import Client, DetectorProcess, YoloxDecoder, to_corners, to_rows
from helpers import FULL, ROOT, make_model
from tflite_helpers import LiteRt, Operator, Subgraph, Tensor, const, file_of

WHITE = np.ones((1, 3, SIDE, SIDE), "f4")
FRAME = {"shape": WHITE.shape, "dtype": "float32", "model_type": "yologeneric"}
# No test here may depend on the machine's speed.
PATIENT_MS = 120_000


class Bench:
    """Detectors and clients, with their files in one folder."""

    def __init__(self, folder):
        self.folder = folder
        self.processes, self.clients = [], []
        self.numbers = itertools.count()

    def start(self, *arguments, device="host"):
        environment = {"PYTHONPATH": str(ROOT / "build/python"), "XDG_STATE_HOME": str(self.folder)}
        command = ["-m", "ocellus", "frigate", "--device", device, *arguments]
        self.processes.append(DetectorProcess(*command, environment=environment))
        return self.processes[-1]

    def connect(self, model, model_type="yologeneric", limit_ms=PATIENT_MS):
        """Every file has the same name."""
        path = self.folder / str(next(self.numbers)) / "model.onnx"
        path.parent.mkdir()
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        self.clients.append(Client(self.processes[-1].endpoint, path, model_type, limit_ms))
        return self.clients[-1]

    def hang_up(self):
        while self.clients:
            self.clients.pop().close()

    def close(self):
        self.hang_up()
        for process in self.processes:
            process.stop()

    def stored(self):
        return [path.read_bytes() for path in self.folder.glob("ocellus/*.model")]


@pytest.fixture
def bench(tmp_path_factory):
    # A socket's path must be short.
    made = Bench(tmp_path_factory.mktemp("f"))
    yield made
    made.close()


@pytest.fixture(scope="module", params=["host", "cpu"] if FULL else ["host"])
def running(tmp_path_factory, request):
    made = Bench(tmp_path_factory.mktemp("f"))
    made.start("--model-limit", "1", device=request.param)
    yield made
    made.close()


@pytest.fixture
def served(running):
    yield running
    running.hang_up()


def yolo_and_rows(seed=0):
    drawn = Candidates.draw(CELLS, seed)
    return yolo(drawn), to_rows(drawn.corners / SIDE, drawn.chances.max(1), drawn.chances.argmax(1))


def check(client, expected, tensor=WHITE):
    rows = client.detect(tensor)
    assert rows is not None, client.error
    assert expected[0, 1] > 0
    np.testing.assert_allclose(rows, expected, atol=1e-4)


def yolox_case():
    random = np.random.default_rng(0)
    rows = np.hstack([random.uniform(-0.5, 1.5, (CELLS, 4)), random.uniform(0, 1, (CELLS, 4))])
    return "yolox", network({"output": rows[None]}), YoloxDecoder(SIDE)(rows[None])


def maps_case():
    anchors = [12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401]
    random = np.random.default_rng(0)
    maps, rows = {}, []
    for stride, sizes in zip((8, 16, 32), np.reshape(anchors, (3, 3, 2)), strict=True):
        cells = SIDE // stride
        values = random.uniform(0, 1, (3, 8, cells, cells))
        # Centres stay in their cells: OpenCV takes any two boxes without area for equal.
        values[:, :2] = 0.25 + values[:, :2] / 2
        values[:, 2:4] *= 4 / stride
        values[:, 4] **= cells
        maps[f"map{stride}"] = values.reshape(1, 24, cells, cells)
        for anchor, y, x in np.ndindex(3, cells, cells):
            own = values[anchor, :, y, x]
            centre = (2 * own[:2] - 0.5 + (x, y)) * stride
            size = (2 * own[2:4]) ** 2 * sizes[anchor]
            rows.append([*centre, *size, own[4] * own[5:].max(), own[5:].argmax()])
    rows = np.array(rows)
    corners = (to_corners(rows[:, :2], rows[:, 2:4]) / SIDE).clip(0, 1)
    return "yologeneric", network(maps), to_rows(corners, rows[:, 4], rows[:, 5])


def listed(count=30):
    """Boxes that overlap, the best first."""
    drawn = Candidates.draw(count)
    return drawn.corners, np.linspace(0.99, 0.3, count), drawn.chances.argmax(1)


def ssd_case():
    corners, scores, classes = listed()
    lists = {"a": corners[None][..., [1, 0, 3, 2]] / SIDE, "b": classes[None], "c": scores[None]}
    expected = to_rows(corners[:9] / SIDE, scores[:9], classes[:9], iou=1)
    return "ssd", network(lists | {"d": np.array([9])}), expected


def yolonas_case():
    corners, scores, classes = listed()
    rows = np.vstack([np.column_stack([0 * scores, corners, scores, classes]), -np.ones((5, 7))])
    return "yolonas", network({"output": rows}), to_rows(corners / SIDE, scores, classes, iou=1)


def dfine_case():
    corners, scores, classes = listed()
    model = network({"labels": classes[None], "unit": corners[None] / SIDE, "scores": scores[None]})
    sizes = onnx.helper.make_tensor_value_info("orig_target_sizes", onnx.TensorProto.INT64, [1, 2])
    model.graph.input.append(sizes)
    model.graph.node.extend(
        [
            make_node("Cast", [sizes.name], ["size"], to=onnx.TensorProto.FLOAT),
            make_node("Concat", ["size", "size"], ["twice"], axis=1),
            make_node("Mul", ["unit", "twice"], ["boxes"]),
        ]
    )
    model.graph.output[1].name = "boxes"
    return "dfine", model, to_rows(corners / SIDE, scores, classes)


def rfdetr_case():
    drawn = Candidates.draw(30)
    logits = np.random.default_rng(0).normal(-4, 2, (30, 5))
    chances = (np.exp(logits) / np.exp(logits).sum(1, keepdims=True))[:, 1:]
    model = network({"dets": drawn.rows[None, :, :4] / SIDE, "labels": logits[None]})
    return "rfdetr", model, to_rows(drawn.corners / SIDE, chances.max(1), chances.argmax(1))


@pytest.mark.parametrize(
    "case", [yolox_case, maps_case, ssd_case, yolonas_case, dfine_case, rfdetr_case]
)
def test_each_type_of_model_is_decoded_as_frigate_does(served, case):
    model_type, model, expected = case()
    check(served.connect(model, model_type), expected)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_frames_may_have_either_layout_and_type(served, dtype, axes):
    # Its scores are times the brightest level, which for a YOLO is on the scale of 0..1.
    model, expected = yolo_and_rows()
    check(
        served.connect(model),
        expected,
        (WHITE * (255 if dtype == "u1" else 1)).astype(dtype).transpose(axes),
    )


def test_a_frame_with_nothing_in_it_gets_zeros(served):
    assert not served.connect(yolo()).detect(0 * WHITE).any()


def test_a_quantised_tflite_ssd_gives_the_boxes_of_litert(served):
    # The image's own elements are the codes and the scores of its anchors.
    image = np.random.default_rng(0).integers(0, 256, (1, 8, 8, 3), "u1")
    given = Tensor(image, scale=(1 / 255,))
    floats, rows = Tensor(image.astype("f4")), Tensor(np.zeros((1, 48, 4), "f4"))
    anchors = const(np.random.default_rng(1).uniform(0.2, 0.6, (48, 4)), "f4")
    lists = [Tensor(np.zeros((), "f4")) for _ in range(4)]
    settings = {"num_classes": 3, "max_detections": 10, "max_classes_per_detection": 1}
    settings |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.6}
    settings |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    options = bytes(flexbuffers.Dumps(settings))
    operators = [
        Operator("DEQUANTIZE", [given], [floats]),
        Operator("RESHAPE", [floats, const([1, 48, 4])], [rows]),
        Operator("TFLite_Detection_PostProcess", [rows, rows, anchors], lists, options),
    ]
    contents = file_of(Subgraph([given], lists, operators))
    boxes, classes, scores, _ = LiteRt(contents).run([image])
    expected = to_rows(boxes[0][:, [1, 0, 3, 2]], scores[0], classes[0], iou=1)
    check(served.connect(contents, "ssd"), expected, image)


def test_yolox_nano_gives_the_boxes_of_onnx_runtime(bench, shared):
    path = shared / "onnx/yolox_nano.onnx"
    picture = Image.open(shared / "images/coffee.png").convert("RGB").resize((416, 416))
    frame = np.array(picture)[None, :, :, ::-1]
    expected = peer_of(path)(as_floats(frame))
    bench.start()
    client = bench.connect(path.read_bytes(), "yolox")
    check(client, expected, as_floats(frame))
    check(client, expected, frame)


@pytest.mark.parametrize(
    ("model_type", "tensor", "words"),
    [
        ("yologeneric", WHITE[:, :, :32], "takes 64x64, but the frames are 64x32: set Frigate's"),
        ("ssd", WHITE, "no detector of the family 'ssd'"),
        ("rfdetr", WHITE, "no detector of the family 'rfdetr'"),
        ("yolo99", WHITE, "yologeneric"),
    ],
)
def test_a_wrong_configuration_is_named(served, model_type, tensor, words):
    model, expected = yolo_and_rows()
    client = served.connect(model, model_type)
    assert client.detect(tensor) is None
    assert words in client.error
    client.model_type = "yologeneric"
    check(client, expected)


def frame_header(**changes):
    return json.dumps(FRAME | changes).encode()


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ([b""], "not JSON"),
        ([b"\xff\xfe{", b""], "not JSON"),
        ([b"[" * 4000], "not JSON"),
        ([b"[1]"], "not a JSON object"),
        ([b" " * 5000], "past the limit"),
        ([b"{}", b""], "must have model_request"),
        ([frame_header()], "2 parts, not in 1"),
        ([frame_header(), b"", b""], "2 parts, not in 3"),
        ([frame_header(), b"abc"], "49152 bytes, but 3 came"),
        ([frame_header(dtype="object"), b""], "dtype"),
        ([frame_header(dtype=[]), b""], "dtype"),
        ([frame_header(shape=[1, 3, -1, 64]), b""], "shape"),
        ([frame_header(shape=[1, 3, 10**9, 10**9]), b""], "at most 4096"),
        ([frame_header(shape=[1, 3, 64.0, "64"]), b""], "shape"),
        ([b'{"model_data": true}', bytes(2 << 20)], "--model-limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_and_the_next_is_served(served, parts, words):
    model, expected = yolo_and_rows()
    client = served.connect(model)
    reply = json.loads(client.ask(parts))
    assert words in reply["error"] and not reply["model_loaded"]
    assert client.shake_hands()
    check(client, expected)


def test_no_refusal_has_the_length_of_boxes(served):
    client = served.connect(yolo())
    lengths = {len(client.ask([frame_header(dtype="x" * n), b""])) for n in range(340, 420)}
    assert {479, 481} <= lengths and 480 not in lengths


def test_a_model_cannot_have_a_file_read(served):
    weights = served.folder / "weights.bin"
    weights.write_bytes(bytes(4))
    model = make_model([make_node("Add", ["x", "w"], ["y"])], {"x": WHITE}, {"w": np.ones(1, "f4")})
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], str(weights))
    model.graph.initializer[0].ClearField("raw_data")
    assert "bytes have no folder" in served.connect(model).error

    inner = served.folder / "inner.onnx"
    onnx.save(yolo(), inner)
    node = {"op": "Model", "inputs": ["x"], "outputs": ["y"], "attributes": {"path": str(inner)}}
    inputs = [{"name": "x", "type": "f32", "shape": WHITE.shape}]
    description = served.folder / "outer.json"
    description.write_text(json.dumps({"inputs": inputs, "nodes": [node], "outputs": ["y"]}))
    assert ocellus.Model.load(description).outputs
    assert not served.connect(description.read_bytes()).is_ready
    as_onnx = make_model([make_node("Model", ["x"], ["y"], path=str(inner))], {"x": WHITE})
    assert not served.connect(as_onnx).is_ready


def test_a_name_is_no_path_and_one_model_is_stored(bench):
    bench.start()
    client = bench.connect(yolo())
    for seed, name in enumerate(["../up", str(bench.folder / "whole"), "a\0\n", "x" * 3000, None]):
        model, expected = yolo_and_rows(seed)
        header = json.dumps({"model_data": True, "model_name": name}).encode()
        assert json.loads(client.ask([header, model.SerializeToString()]))["model_loaded"]
        check(client, expected)
    assert bench.stored() == [model.SerializeToString()]
    assert {path.name for path in bench.folder.iterdir()} == {"0", "ocellus"}


def test_a_model_that_is_replaced_under_its_name_is_served(served):
    client = served.connect(yolo())
    model, expected = yolo_and_rows(1)
    onnx.save(model, client.model)
    assert client.shake_hands()
    check(client, expected)


def test_clients_at_once_each_get_their_own_models_boxes(served):
    cases = [yolo_and_rows(seed) for seed in (0, 1, 0)]
    clients = [served.connect(model) for model, _ in cases]

    def send(client, case):
        for _ in range(30):
            check(client, case[1])

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(send, clients, cases))


def test_only_so_many_models_are_held(bench):
    bench.start()
    clients = [bench.connect(yolo_and_rows(seed)[0]) for seed in range(5)]
    assert [client.is_ready for client in clients] == [True] * 4 + [False]
    assert "4 models are in use" in clients[4].error
    check(clients[0], yolo_and_rows(0)[1])


def restart(bench, client):
    bench.processes[-1].stop(is_killed=True)
    bench.start()
    # ZeroMQ has reconnected once this is answered.
    assert client.ask([b"{}"])


def test_after_a_restart_frames_need_no_handshake(bench):
    bench.start()
    client = bench.connect(yolo())
    model, expected = yolo_and_rows(1)
    onnx.save(model, client.model)
    assert client.shake_hands()
    for _ in range(2):
        restart(bench, client)
        check(client, expected)
    assert bench.processes[-1].stop() == 0


@pytest.mark.parametrize("cause", ["two models", "a damaged file"])
def test_a_client_whose_model_is_in_doubt_is_made_to_send_it_again(bench, cause):
    bench.start()
    model, expected = yolo_and_rows()
    client = bench.connect(model, limit_ms=200)
    if cause == "two models":
        bench.connect(yolo_and_rows(1)[0])
    else:
        next(bench.folder.glob("ocellus/*.model")).write_bytes(b"half a model")
    restart(bench, client)
    assert client.detect(WHITE) is None
    client.limit_ms = PATIENT_MS
    check(client, expected)


def test_it_serves_without_a_folder_to_keep_the_model_in(bench):
    (bench.folder / "file").touch()
    detector = bench.start("--state-dir", bench.folder / "file", "--endpoint", "tcp://127.0.0.1:*")
    model, expected = yolo_and_rows()
    check(bench.connect(model), expected)
    detector.stop()
    assert "not kept" in "".join(detector.log) and "no password" in "".join(detector.log)


def test_it_listens_on_a_private_socket_and_takes_nobody_elses_place(bench):
    path = bench.folder / "ocellus/frigate.sock"
    assert bench.start().endpoint == f"ipc://{path}"
    assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    with pytest.raises(RuntimeError, match="another program is listening"):
        bench.start()
    assert bench.connect(yolo()).is_ready
    (bench.folder / "notes").write_text("mine")
    with pytest.raises(RuntimeError, match="is no socket"):
        bench.start("--endpoint", f"ipc://{bench.folder}/notes")
    assert (bench.folder / "notes").read_text() == "mine"
