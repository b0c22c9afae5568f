"""Finds the faces in a folder of pictures, on every machine of a Ray cluster.

python examples/ray_batch.py faces.ocel PICTURES RESULTS [--workers N] [--gpus 1]
"""

import argparse
from typing import Any

import ray

import ocellus


class Detector:
    """One for each worker. The model arrives pickled, so only the driver needs its file."""

    def __init__(self, model: ocellus.Model) -> None:
        self.session = ocellus.Session(model)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        # All are submitted before any is waited for, so that transfers overlap kernels.
        runs = [self.session.submit({"frame": image[None]}) for image in batch["image"]]
        return {"path": batch["path"], "boxes": [run.get()["boxes"].tolist() for run in runs]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "pictures", "results"):
        parser.add_argument(name)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--gpus", type=float, default=0, help="for each worker")
    arguments = parser.parse_args()

    model = ocellus.Model.load(arguments.model).with_source("rgb")
    # Each size of picture takes a plan of its own, so they are given one size.
    pictures = ray.data.read_images(
        arguments.pictures, mode="RGB", size=(480, 640), include_paths=True
    )
    pictures.map_batches(
        Detector,
        fn_constructor_args=(model,),
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        num_gpus=arguments.gpus,
        batch_size=8,
    ).write_parquet(arguments.results)


if __name__ == "__main__":
    main()
