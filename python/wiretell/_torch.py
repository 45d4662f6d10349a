"""A plain training loop for a PyTorch module that brings none."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

BATCH = 64


class ModuleClassifier:
    """Adam on the cross-entropy, from the module's present weights, on whatever device it is on."""

    def __init__(self, module: Any, epochs: int) -> None:
        self.module, self.epochs = module, epochs

    def _logits(self, batch: Any) -> Any:
        return self.module(batch.to(next(self.module.parameters()).device))

    def fit(self, X: NDArray[np.float32], y: NDArray[np.int64]) -> None:
        inputs, labels = torch.from_numpy(X), torch.from_numpy(y)
        optimiser = torch.optim.Adam(self.module.train().parameters())
        for _ in range(self.epochs):
            # Batches of even size leave none with one sample, which batch normalisation refuses.
            for batch in torch.randperm(len(inputs)).tensor_split(-(-len(inputs) // BATCH)):
                logits = self._logits(inputs[batch])
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(logits, labels[batch].to(logits.device)).backward()
                optimiser.step()

    def predict_proba(self, X: NDArray[np.float32]) -> NDArray[np.float32]:
        self.module.eval()
        with torch.no_grad():
            return np.concatenate(
                [self._logits(own).softmax(1).cpu().numpy() for own in torch.from_numpy(X).split(BATCH)]
            )
