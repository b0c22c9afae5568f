"""Draws docs/performance.svg from the tables of networks in docs/performance.md."""

import matplotlib
from matplotlib.figure import Figure

from cases import ROOT

# The tables to draw, by how their heads start, and the title for each.
TABLES = {
    "fp16, batch 1,": "NVIDIA H100, fp16",
    "fp16, batch 32,": "NVIDIA H100, fp16, batch 32",
    "fp32, batch 1,": "NVIDIA H100, fp32",
    "large ONNX,": "Two EPYC cores, PoCL",
}


def ratios_under(head: str) -> list[tuple[str, float]]:
    text = (ROOT / "docs/performance.md").read_text().split(f"\n| {head}")[1].split("\n\n")[0]
    columns, _, *rows = [line.strip("| ").split(" | ") for line in text.splitlines()]
    return [(row[0], float(row[columns.index("ratio")])) for row in rows]


def main() -> None:
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    for axes, (head, title) in zip(figure.subplots(2, 2).flat, TABLES.items(), strict=True):
        names, ratios = zip(*ratios_under(head), strict=True)
        colours = ["#2a78b5" if ratio <= 1 else "#d9822b" for ratio in ratios]
        axes.bar_label(
            axes.barh(names, ratios, 0.7, color=colours),
            fmt="%.2f",
            padding=3,
            bbox={"color": "white", "pad": 0},
        )
        axes.axvline(1, color="black", linewidth=0.8, zorder=0)
        axes.set(
            title=title,
            xlabel="untuned latency over the faster peer's; lower is better",
            xlim=(0, 1.2),
        )
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
