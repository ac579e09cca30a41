"""Sections on how training went."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from tfbivae.report import markup
from tfbivae.report.markup import MODEL, OTHER, Section, tag
from tfbivae.report.subject import Subject

ACTIVE = 1e-3
"""A dimension is active when its posterior mean varies more than this across rows."""
_LABELS = {"loss": "Loss (negative ELBO of a row)", "val_ndcg": "Validation NDCG"}


def learning_curves(subject: Subject) -> Section | None:
    """A panel for each series of the history, whatever phases logged them."""
    record = subject.model.record
    if not (history := record.get("history")):
        return None
    figure, axes = markup.panels(len(history))
    later = record.get("phases", [])[1:]
    for panel, (name, values) in zip(axes, history.items(), strict=True):
        curve = pd.Series(values, range(1, len(values) + 1), float).dropna()
        panel.plot(curve, color=MODEL, marker="." if len(curve) <= 50 else "")
        panel.set(title=_LABELS.get(name, name), xlabel="Epoch", xlim=(0.5, len(values) + 0.5))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        for phase in later:
            panel.axvline(phase["after"] + 0.5, color="grey", linestyle=":")
        if name == "val_ndcg" and (best := record.get("best_epoch")):
            panel.plot(best, curve[best], "o", color=OTHER)
    notes = [f"The best epoch was {record['best_epoch']}."] if "best_epoch" in record else []
    notes += [f"A dotted line after epoch {p['after']} starts “{p['label']}”." for p in later]
    content = [markup.image(figure, "Learning curves"), tag("p", " ".join(notes))]
    return Section("Learning curves", content, {"history": history})


def active_units(subject: Subject) -> Section | None:
    """Figures 2 and 3 of Truong et al. 2021."""
    if not (variances := subject.model.record.get("unit_variance")):
        return None
    logs = {side: np.log10(np.maximum(values, 1e-12)) for side, values in variances.items()}
    active = {side: int(np.sum(np.array(values) > ACTIVE)) for side, values in variances.items()}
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
        f"mean exceeds {ACTIVE} (the dashed line). The others have collapsed to the prior."
    )
    content = [tag("p", text), markup.image(figure, "Box plot and histogram of unit variances")]
    return Section("Active units", content, {"active_units": active})
