"""Times Ocellus beside its peers, in turns within one run, after checking its outputs.

networks  on the CPU beside ONNX Runtime, OpenVINO and LiteRT; on a GPU beside torch.compile
quantised 8-bit networks beside their float forms; on the CPU also their own runtimes and OpenVINO
camera    conversion, resizing, pyramids and a detector beside OpenCV; copies beside a copy kernel
core      the five core operators and a pipeline of them, at 640x480 and 4K, beside OpenCV
frames    frames a second, from NV12 in pinned memory to YOLOv8n's boxes
video     from a video to a drawn one with tracks, and from a picture to boxes, beside Ultralytics
photos    from a folder of 1,000 JPEG photos to a table of labels, beside Pillow with ONNX Runtime.
          Its rows are mixed and web, and the same with 100 photos: "mixed, 100,".
segments  from a picture to DeepLabV3's class map, and to its drawing, beside ONNX Runtime
hands     the recipe for hands, beside MediaPipe
live      how far a live source lags after a minute, and how soon a lost camera is back
frigate   5,000 frames through Frigate's protocol, beside ONNX Runtime; 500 with --only short
provider  through ONNX Runtime with the execution provider, beside a Session
startup   the first result, the device's taking over, and later starts, beside ONNX Runtime and on a
          GPU its WebGPU provider. Its tables are first, takeover, warm, shipped, format and frames.
fp16      the errors of fp16 and fp16-fast
varying   jobs in which no input repeats, beside ONNX Runtime, from empty caches (cold) and
          from filled ones (warm)
sizes     open sizes beside fixed ones, and what a new size costs
selection suppression, TopK, scatters and a while loop, beside ONNX Runtime
fourier   DFT and STFT, beside ONNX Runtime
operators single operators at the shapes of real models, in both layouts, beside ONNX Runtime
drawing   twenty boxes and their captions on a 1080p frame, beside Ultralytics
tiles     a detector on the tiles of 4K pictures, beside supervision. Its tables: time, people.
tracking  how well the tracks agree with supervision's and Ultralytics' ByteTrack, and their times
attention short and long sequences, biases, windows and wide heads, beside ONNX Runtime
"""

import argparse
import importlib
import json
import os
import subprocess
from pathlib import Path

from caches import WAIT
from cases import ROOT


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    shared = os.environ.get("OCELLUS_MODELS")
    parser.add_argument(
        "suite",
        nargs="?",
        default="networks",
        choices=[
            "networks",
            "camera",
            "core",
            "frames",
            "video",
            "photos",
            "segments",
            "hands",
            "live",
            "frigate",
            "provider",
            "startup",
            "fp16",
            "varying",
            "sizes",
            "selection",
            "fourier",
            "operators",
            "drawing",
            "tiles",
            "tracking",
            "attention",
            "quantised",
        ],
    )
    parser.add_argument(
        "--shared",
        type=Path,
        default=shared,
        required=not shared,
        help="the third-party models and photos (default: $OCELLUS_MODELS)",
    )
    parser.add_argument(
        "--exported",
        type=Path,
        default=ROOT / "build/models",
        help="where the exporters in models/ wrote their files",
    )
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--device", choices=["cpu", "gpu", "host"], default="cpu")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each runtime takes")
    parser.add_argument(
        "--only", nargs="+", default=[], help="just the rows whose name holds one of these"
    )
    parser.add_argument(
        "--no-peer",
        dest="peer",
        action="store_false",
        help="of the networks on a GPU: check and time Ocellus alone",
    )
    parser.add_argument(
        "--tune",
        type=float,
        default=0,
        metavar="SECONDS",
        help="also time each network after tuning",
    )
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="PROGRAMS",
        help="of startup: also time the run-model of an earlier build, in this folder",
    )
    parser.add_argument(
        "--no-estimates",
        dest="estimates",
        action="store_false",
        help="of startup: run the longest stream on each tier alone too",
    )
    parser.add_argument(
        "--clip", type=Path, help="of tracking: also track what YOLOX-nano finds in this video"
    )
    arguments = vars(parser.parse_args())
    suite = arguments.pop("suite")
    # Not above, since the processes of a suite import this file, and must not load a peer.
    from settings import Settings

    settings = Settings(**arguments)
    # A suite times the device, unless it gives a process another environment.
    os.environ[WAIT] = "1"

    listing = subprocess.check_output(
        [f"{settings.programs}/run-model", "--list-devices", "--json"]
    )
    print(
        *(
            each["name"]
            for each in json.loads(listing)["devices"]
            if each["kind"] == settings.device
        )
    )
    # Imported on demand, since each needs other peers installed.
    modules = {
        "networks": "gpu_networks" if settings.device == "gpu" else "cpu_networks",
        "quantised": "gpu_quantised" if settings.device == "gpu" else "quantised",
        "frames": "frame_rate",
        "fp16": "half_precision",
        "photos": "labelling",
        "segments": "class_maps",
        "sizes": "open_sizes",
    }
    importlib.import_module(modules.get(suite, suite)).run(settings)


if __name__ == "__main__":
    main()
