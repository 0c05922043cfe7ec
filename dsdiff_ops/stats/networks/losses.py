"""The losses of "What is Different Between These Datasets?", section 3.5.2.

`similarity` is of shape (examples, prototypes), and `own` marks the prototypes of each example's class.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

TEMPERATURE = 0.07  # the usual one in contrastive learning


def cluster(similarity: Tensor, own: Tensor) -> Tensor:
    """Eq. 10: be more like one prototype of the own class than like that class's prototypes on average."""
    mean = (similarity * own).sum(dim=1) / own.sum(dim=1)
    return (mean - similarity.masked_fill(~own, -1).amax(dim=1)).mean()


def separation(similarity: Tensor, own: Tensor) -> Tensor:
    """Eq. 9: be unlike even the most similar prototype of another class."""
    return similarity.masked_fill(own, -1).amax(dim=1).mean()


def contrast(first: Tensor, second: Tensor) -> Tensor:
    """Eq. 11 to 14: two views of one example prefer the same prototypes, and other examples prefer others."""
    minus_cross_entropy = F.softmax(first / TEMPERATURE, dim=1) @ F.log_softmax(second / TEMPERATURE, dim=1).T
    return F.cross_entropy(minus_cross_entropy, torch.arange(len(first), device=first.device))


def orthogonality(prototypes: Tensor, classes: Tensor) -> Tensor:
    """The mean squared cosine between two prototypes of one class."""
    unit = F.normalize(prototypes, dim=1)
    pairs = (classes[:, None] == classes).fill_diagonal_(False)
    return ((unit @ unit.T) ** 2 * pairs).sum() / pairs.sum().clamp(min=1)
