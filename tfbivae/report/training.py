"""Sections on how training went."""

import itertools

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from tfbivae.evaluation.activity import ACTIVE, active_units
from tfbivae.report import markup
from tfbivae.report.markup import MODEL, OTHER, Section, tag
from tfbivae.report.subject import Subject

_LABELS = {
    "loss": "Loss: a row's negative ELBO",
    "val_ndcg": "Validation NDCG",
    "critic_loss": "Critic's squared error",
    "masked_loss": "Loss on masked entries",
}
_PHASE_COLOURS = (MODEL, OTHER, "#2e9e5b", "#8e5bb5")
_MOST_DOTS = 60


def learning_curves(subject: Subject) -> Section | None:
    """A panel for each series of the history, and a colour for each phase."""
    record = subject.model.record
    if not (history := record.get("history")):
        return None
    curves = pd.DataFrame(history, dtype=float).rename(lambda place: place + 1)
    starts = [phase["after"] for phase in record["phases"]]
    if subject.model.settings.get("ract") and len(starts) > 1:  # another loss, on another scale
        masked = curves.index > starts[1]
        curves = curves.assign(loss=curves.loss[~masked], masked_loss=curves.loss[masked])
    phases = [
        (phase["label"], curves.iloc[start:end])
        for phase, start, end in zip(
            record["phases"], starts, [*starts[1:], len(curves)], strict=True
        )
        if end > start
    ]
    figure, axes = markup.panels(len(curves.columns))
    for panel, name in zip(axes, curves, strict=True):
        for (label, part), colour in zip(phases, itertools.cycle(_PHASE_COLOURS)):
            curve = part[name].dropna()
            panel.plot(curve, color=colour, label=label, marker="." * (len(curve) <= _MOST_DOTS))
        if name == "val_ndcg" and (best := record.get("best_epoch")):
            panel.plot(best, curves[name][best], "ko", markersize=10, fillstyle="none")
        panel.set(title=_LABELS.get(name, name), xlabel="Epoch", xlim=(0.5, len(curves) + 0.5))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    if len(phases) > 1:
        lines = axes[0].lines[: len(phases)]
        figure.legend(handles=lines, frameon=False, loc="outside upper center", ncols=4)

    spans = (f"{label}, epochs {part.index[0]} to {part.index[-1]}" for label, part in phases)
    text = f"{'; '.join(spans)}."
    if "best_epoch" in record:
        text += f" The ring marks the best epoch on validation, {record['best_epoch']}."
    content = [markup.image(figure, "Learning curves"), tag("p", text)]
    return Section("Learning curves", content, {"history": history, "phases": record["phases"]})


def critic(subject: Subject) -> Section | None:
    """What RaCT's critic predicts for users that it never trained on, against the true metric."""
    if not (check := subject.model.record.get("critic")):
        return None
    figure, (panel,) = markup.panels(1)
    panel.scatter(check["true"], check["predicted"], 10, MODEL, alpha=0.4, linewidths=0)
    panel.axline((0, 0), slope=1, color="grey", linestyle="--")
    panel.set(xlabel=f"True {check['metric']}", ylabel="The critic's prediction")
    text = (
        f"Each dot is one of {len(check['true']):,} users that the critic never trained on, with "
        "some of their items masked. A perfect critic would lie on the dashed line."
    )
    if check["correlation"] is not None:
        text += f" The correlation is {check['correlation']:.2f}."
    content = [tag("p", text), markup.image(figure, "The critic's prediction by the true metric")]
    return Section("The critic", content, {"critic": check})


def unit_activity(subject: Subject) -> Section | None:
    """Figures 2 and 3 of Truong et al. 2021."""
    if not (variances := subject.model.record.get("unit_variance")):
        return None
    logs = {side: np.log10(np.maximum(values, 1e-12)) for side, values in variances.items()}
    active = active_units(variances)
    figure, (boxes, bars) = markup.panels(2)
    label, threshold = "log10 variance of the posterior mean", np.log10(ACTIVE)
    boxes.boxplot(list(logs.values()), tick_labels=list(logs), widths=0.5)
    boxes.axhline(threshold, color="grey", linestyle="--")
    boxes.set(ylabel="log10 variance")
    bins = np.histogram_bin_edges(np.concatenate([*logs.values(), [threshold]]), 30)
    bars.hist(list(logs.values()), bins, label=list(logs), color=[MODEL, OTHER])
    bars.axvline(threshold, color="grey", linestyle="--")
    bars.set(xlabel=label, ylabel="Dimensions")
    bars.yaxis.set_major_locator(MaxNLocator(integer=True))
    bars.legend(frameon=False)
    text = (
        f"Of {len(variances['users'])} dimensions, {active['users']} are active for users and "
        f"{active['items']} for items. A dimension is active when the variance of its posterior "
        f"mean exceeds {ACTIVE} (the dashed line). Below that, it has collapsed."
    )
    content = [tag("p", text), markup.image(figure, "Box plot and histogram of unit variances")]
    return Section("Active units", content, {"active_units": active})
