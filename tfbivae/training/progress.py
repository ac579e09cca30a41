"""A progress bar on standard error."""

import sys
from typing import Any

import keras
from tqdm import tqdm


class Progress(keras.callbacks.Callback):
    """One bar for a run of epochs, with the latest logs beside it."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.label = label
        self.bar = tqdm(disable=True)

    def on_train_begin(self, logs: Any = None) -> None:
        self.bar = tqdm(
            desc=self.label,
            initial=int(self.model.epoch.numpy()),
            total=self.params["epochs"],
            unit="epoch",
            file=sys.stderr,
            mininterval=0.2 if sys.stderr.isatty() else 5,  # a log file keeps every redraw
        )

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.bar.set_postfix({name: f"{value:.4g}" for name, value in logs.items()}, refresh=False)
        self.bar.update()

    def close(self) -> None:
        """End the bar's line. Keras has no hook for a run that fails."""
        self.bar.close()
