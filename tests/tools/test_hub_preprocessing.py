"""Configuration files against timm and transformers themselves. It downloads three models."""

import numpy as np
import pytest
from PIL import Image

import cases
import ocellus
from helpers import FULL
from photos import echo

pytestmark = pytest.mark.skipif(not FULL, reason="needs --full")
SIZES = [(640, 427), (333, 500), (256, 256), (97, 61), (1920, 1080), (3024, 4032), (1500, 301)]
SIZES += [(375, 500), (225, 224), (801, 600), (1280, 960), (180, 901)]


@pytest.fixture
def photos(tools, shared):
    """As JPEG files, so that decoding is compared too."""
    folder = tools.folder / "photos"
    folder.mkdir()
    for number, size in enumerate(SIZES):
        with Image.open(shared / "images" / cases.PHOTOS[number % len(cases.PHOTOS)]) as source:
            source.convert("RGB").resize(size).save(folder / f"{number}.jpg", quality=92)
    return [folder / f"{number}.jpg" for number in range(len(SIZES))]


def by_both_routes(model, photos):
    """Each photo alone, and the folder in batches."""
    predictor = ocellus.Predictor(model, device="cpu")
    for results in (map(predictor, photos), predictor.stream(photos[0].parent, pictures=False)):
        yield np.concatenate([result.outputs["y"] for result in results])


def from_hub(name):
    """The file, the network from pictures to embeddings, and each of the library's feeders."""
    hub = pytest.importorskip("huggingface_hub")
    if name.startswith("timm/"):
        timm = pytest.importorskip("timm")
        network = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
        feed = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
        return hub.hf_hub_download(name, "config.json"), network, [feed]
    transformers = pytest.importorskip("transformers")
    network = transformers.AutoModel.from_pretrained(name).eval()
    network.register_forward_hook(lambda _, __, outputs: outputs.pooler_output.flatten(1))
    feeders = [
        feeder_of(transformers.AutoImageProcessor.from_pretrained(name, backend=backend))
        for backend in ("pil", "torchvision")
    ]
    return hub.hf_hub_download(name, "preprocessor_config.json"), network, feeders


def feeder_of(processor):
    return lambda picture: processor(picture, return_tensors="pt").pixel_values[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["timm/resnet18.a1_in1k", "microsoft/resnet-50", "facebook/dinov2-small"]
)
def test_a_model_gets_its_librarys_inputs_and_embeddings(tools, photos, name):
    torch = pytest.importorskip("torch")
    file, network, feeders = from_hub(name)
    fed = [torch.stack([feed(Image.open(path)) for path in photos]) for feed in feeders]
    row = echo("n", "c", "h", "w")
    row.graph.node[0].op_type = "Flatten"
    shown = ocellus.Model.load(tools.save(row)).with_preprocessing(file, batch=True)
    levels = np.reshape([0.229, 0.224, 0.225], (3, 1, 1)) * 255
    for actual in by_both_routes(shown, photos):
        for expected in map(np.asarray, fed):
            errors = (np.abs(actual.reshape(expected.shape) - expected) * levels).mean((1, 2, 3))
            print(name, f"levels: mean {errors.mean():.3f}, worst photo {errors.max():.3f}")
            assert errors.max() < 0.5

    names = {"input_names": ["x"], "output_names": ["y"]}
    axes = {"x": {0: "batch", 2: "height", 3: "width"}}
    torch.onnx.export(network, (fed[0][:1],), "hub.onnx", dynamic_axes=axes, dynamo=False, **names)
    with torch.no_grad():
        expected = torch.nn.functional.normalize(network(fed[-1])).numpy()
    model = ocellus.Model.load("hub.onnx").with_preprocessing(file, batch=True)
    for actual in by_both_routes(model, photos):
        cosines = (actual * expected).sum(1) / np.linalg.norm(actual, axis=1)
        print(name, f"least cosine {cosines.min():.5f}")
        assert cosines.min() >= 0.999


@pytest.mark.parametrize(
    "name",
    [
        *("Beit", "Bit", "Blip", "ChineseCLIP", "CLIP", "ConvNext", "DeiT", "DINOv3ViT", "DPT"),
        *("Levit", "MobileNetV1", "MobileNetV2", "MobileViT", "PoolFormer", "Pvt", "RTDetr"),
        *("Segformer", "Siglip", "ViT"),
    ],
)
def test_a_file_that_names_only_its_class_gets_that_classs_defaults(tools, shared, name):
    transformers = pytest.importorskip("transformers")
    # MobileViT's own defaults crop more than they resize to.
    given = {"size": 288} if name == "MobileViT" else {}
    processor = getattr(transformers, f"{name}ImageProcessor")(**given)
    processor.save_pretrained("whole")
    size = ', "size": 288' if given else ""
    short = tools.folder / "short.json"
    short.write_text(f'{{"image_processor_type": "{name}ImageProcessor"{size}}}')
    picture = Image.open(shared / "images" / cases.PHOTOS[0]).convert("RGB").resize((701, 467))
    expected = np.asarray(feeder_of(processor)(picture))
    black, white = (feeder_of(processor)(Image.new("RGB", (9, 9), c)) for c in ("black", "white"))
    level = np.asarray(white - black) / 255
    network = ocellus.Model.load(tools.save(echo("n", "c", "h", "w")))
    for file in (short, "whole"):
        actual = ocellus.Predictor(network.with_preprocessing(file), device="host")(picture)
        assert (np.abs(actual.outputs["y"][0] - expected) / level).mean() < 0.5
