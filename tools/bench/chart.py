"""Draws docs/performance.svg from the tables of networks in docs/performance.md."""

import matplotlib
from matplotlib.figure import Figure

from cases import ROOT

HEADINGS = {"Networks on the GPU": "NVIDIA H200", "Networks on the CPU": "Two EPYC cores, PoCL"}


def ratios_under(heading: str) -> list[tuple[str, float]]:
    text = (ROOT / "docs/performance.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| ")]
    return [(row[0], float(row[-1])) for row in rows if row[-1] != "ratio"]


def main() -> None:
    matplotlib.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    for axes, (heading, title) in zip(figure.subplots(1, 2), HEADINGS.items(), strict=True):
        names, ratios = zip(*ratios_under(heading), strict=True)
        colours = ["#2a78b5" if ratio <= 1 else "#d9822b" for ratio in ratios]
        axes.bar_label(
            axes.barh(names, ratios, 0.7, color=colours),
            fmt="%.2f",
            padding=3,
            bbox={"color": "white", "pad": 0},
        )
        axes.axvline(1, color="black", linewidth=0.8, zorder=0)
        axes.set(
            title=title, xlabel="untuned latency over the peer's; lower is better", xlim=(0, 2.3)
        )
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
