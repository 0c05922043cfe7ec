"""A prototype network (ProtoPNet) on an encoder's vectors: sections 3.4.1 and 3.5 of "What is Different...?".

Vectors have the shape (examples, segments, dimensions). An example is as similar to a prototype as its most
similar segment is, by the cosine in the network's latent space.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dsdiff_ops.stats.networks import losses
from dsdiff_ops.stats.networks.devices import best_device, mixed_precision
from dsdiff_ops.stats.networks.encoders import Encoder
from dsdiff_ops.stats.networks.training import Checkpoint, train

_LATENT = 64
_NEIGHBOURS = 5
_SHARPNESS = 10.0  # from cosines to logits
# The weights of the terms of Eq. 8, set by hand.
_CLUSTER, _SEPARATION, _CONTRAST, _ORTHOGONALITY = 0.2, 0.02, 0.1, 0.05
# These, and the three figures below that shape the choice of prototypes, were set by hand; see benchmarks.media.
_RATE, _GAIN_RATE, _ENCODER_RATE = 2e-3, 1e-2, 1e-5
_FEWEST_PROTOTYPES = 8
_EXAMPLES_PER_PROTOTYPE = 10
_MOST_CLUSTERED = 1_500
_NEARLY_BEST = 0.93
_TYPICALITY = 3.0
_LAST_LAYER_C = 10.0

Views = Callable[[np.ndarray, np.random.Generator], Tensor]  # one random view of each of these examples


class ProtoPNet(nn.Module):
    centre: Tensor
    axes: Tensor
    classes: Tensor

    def __init__(self, centre: np.ndarray, axes: np.ndarray, prototypes: np.ndarray, classes: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(centre, dtype=torch.float32))
        self.register_buffer("classes", torch.tensor(classes))
        # The add-on layer works within the principal axes: given every dimension, it would learn examples by heart.
        self.register_buffer("axes", torch.tensor(axes, dtype=torch.float32))
        self.add_on = nn.Parameter(torch.eye(len(axes)))
        # A difference can lie along a faint axis, which small steps of the add-on layer would never bring forward.
        self.log_gains = nn.Parameter(torch.zeros(len(axes)))
        self.prototypes = nn.Parameter(torch.tensor(prototypes, dtype=torch.float32))
        self.votes = nn.Parameter(torch.zeros(len(classes)))

    @property
    def transform(self) -> Tensor:
        return self.axes.T * self.log_gains.exp() @ self.add_on

    def latent(self, vectors: Tensor) -> Tensor:
        return F.normalize((vectors - self.centre) @ self.transform, dim=-1)

    def forward(self, vectors: Tensor) -> Tensor:
        return (self.latent(vectors) @ F.normalize(self.prototypes, dim=1).T).amax(dim=1)

    def logits(self, similarity: Tensor) -> Tensor:
        """A soft maximum over each class's prototypes, so that a class of many kinds needs only one to match."""
        scores = _SHARPNESS * (similarity + self.votes)
        return torch.stack([scores[:, self.classes == one].logsumexp(dim=1) for one in self.classes.unique()], dim=1)

    def loss(self, first: Tensor, second: Tensor, labels: Tensor) -> Tensor:
        """Eq. 8, with Eq. 10 as its cluster term, the contrast of Eq. 14 and orthogonality."""
        similarity, own = self(first), labels[:, None] == self.classes
        return (
            F.cross_entropy(self.logits(similarity), labels)
            + _CLUSTER * losses.cluster(similarity, own)
            + _SEPARATION * losses.separation(similarity, own)
            + _CONTRAST * losses.contrast(similarity, self(second))
            + _ORTHOGONALITY * losses.orthogonality(self.prototypes, self.classes)
        )


@dataclass(frozen=True)
class Fitted:
    """A trained network whose prototypes are segments of real examples."""

    centre: np.ndarray
    transform: np.ndarray
    prototypes: np.ndarray  # unit vectors in the latent space
    classes: np.ndarray
    examples: np.ndarray  # per prototype, its place among the training examples
    segments: np.ndarray
    weights: np.ndarray  # of the last layer, from similarities to classes
    biases: np.ndarray

    def latent(self, vectors: np.ndarray) -> np.ndarray:
        return unit((vectors - self.centre) @ self.transform)

    def similarity(self, vectors: np.ndarray) -> np.ndarray:
        return (self.latent(vectors) @ self.prototypes.T).max(axis=1)

    def predict(self, vectors: np.ndarray) -> np.ndarray:
        return (_activation(self.similarity(vectors)) @ self.weights.T + self.biases).argmax(axis=1)


def _activation(similarity: np.ndarray) -> np.ndarray:
    """Convex, so that being very like one prototype counts for more than being a little like several."""
    return np.exp(2 * similarity) / 2


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class Tuning:
    """Train the encoder too, on augmented inputs."""

    encoder: Encoder
    example: Callable[[int], np.ndarray]  # decodes a training example
    batch_size: int

    def views(self, rows: np.ndarray, random: np.random.Generator) -> Tensor:
        with mixed_precision(self.encoder.device):
            return self.encoder([self.encoder.augmented(self.example(row), random) for row in rows]).float()


def fit(
    vectors: np.ndarray,
    labels: np.ndarray,
    *,
    count: int | None,
    most: int,
    steps: int,
    seed: int,
    tuning: Tuning | None = None,
    checkpoint: Checkpoint | None = None,
) -> Fitted:
    """Learn `count` prototypes for each class 0, 1, ... in `labels`, or as many up to `most` as it has kinds."""
    device = best_device()
    network = _initial(vectors, labels, count, most, seed).to(device)
    members = [np.flatnonzero(labels == one) for one in np.unique(labels)]
    views = tuning.views if tuning else _neighbour_views(network, vectors, members)

    def loss(size: int, random: np.random.Generator) -> Tensor:
        # Classes are drawn equally often, or a small one would be ignored.
        drawn = random.permutation(max(size, len(members)))[:size] % len(members)
        rows = np.array([members[one][random.integers(len(members[one]))] for one in drawn])
        return network.loss(views(rows, random), views(rows, random), torch.as_tensor(drawn, device=device))

    model, rates = nn.ModuleDict({"network": network}), {_RATE: [network.add_on, network.prototypes, network.votes]}
    rates[_GAIN_RATE] = [network.log_gains]
    if tuning:
        model["encoder"], rates[_ENCODER_RATE] = tuning.encoder, list(tuning.encoder.parameters())
    batch_size = tuning.batch_size if tuning else 128
    train(model, rates, loss, steps=steps, batch_size=batch_size, seed=seed, checkpoint=checkpoint)
    if tuning:
        vectors = tuning.encoder.encode(tuning.example, len(labels), tuning.batch_size)
    return _projected(network, vectors, labels)


def _initial(vectors: np.ndarray, labels: np.ndarray, count: int | None, most: int, seed: int) -> ProtoPNet:
    """Start from the principal axes and from k-means, so that no kind of example begins without a prototype."""
    from sklearn.utils.extmath import randomized_svd

    flat = vectors.reshape(-1, vectors.shape[-1])
    centre = flat.mean(axis=0)
    axes = randomized_svd(flat - centre, min(_LATENT, *flat.shape), random_state=seed)[2]
    latent = unit((vectors - centre) @ axes.T)
    centres = [_kinds(latent[labels == one], count, most, seed) for one in np.unique(labels)]
    return ProtoPNet(centre, axes, unit(np.vstack(centres)), np.repeat(range(len(centres)), [*map(len, centres)]))


def _kinds(latent: np.ndarray, count: int | None, most: int, seed: int) -> np.ndarray:
    """Cluster centres. Without a count, the most whose silhouette is nearly the best: a missed kind costs more
    than a kind that is shown twice."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    points = np.random.default_rng(seed).permutation(latent.reshape(-1, latent.shape[-1]))[:_MOST_CLUSTERED]
    distinct = len(np.unique(points.round(4), axis=0))
    if count is None:
        count, distances = 1, pairwise_distances(points)
        counts = np.arange(2, min(most, max(2, len(latent) // _EXAMPLES_PER_PROTOTYPE), distinct - 1) + 1)
        if len(counts):
            found = (KMeans(one, n_init=2, random_state=seed).fit_predict(points) for one in counts)
            scores = np.array([silhouette_score(distances, groups, metric="precomputed") for groups in found])
            count = int(counts[scores >= min(scores.max(), _NEARLY_BEST * scores.max())].max())
            # Where kinds come in families, the silhouette sees only the families.
            count = max(count, min(_FEWEST_PROTOTYPES, int(counts.max())))
    return KMeans(min(count, distinct, len(latent)), n_init=5, random_state=seed).fit(points).cluster_centers_


def _neighbour_views(network: ProtoPNet, vectors: np.ndarray, members: list[np.ndarray]) -> Views:
    """Augment without the encoder: move an example part of the way to a near neighbour of its own class."""
    stored = torch.as_tensor(vectors, dtype=torch.float32, device=network.centre.device)
    with torch.no_grad():
        whole = network.latent(stored).flatten(1).cpu()
    near = np.zeros((len(vectors), _NEIGHBOURS), dtype=int)
    for rows in members:
        own, count = whole[rows], min(_NEIGHBOURS + 1, len(rows))
        nearest = torch.cat([(some @ own.T).topk(count).indices for some in own.split(1_000)]).numpy()
        near[rows] = rows[nearest[:, np.arange(1, _NEIGHBOURS + 1) % nearest.shape[1]]]

    def views(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        others = near[rows, random.integers(_NEIGHBOURS, size=len(rows))]
        return stored[rows].lerp(stored[others], stored.new_tensor(random.uniform(0, 0.5, (len(rows), 1, 1))))

    return views


@torch.no_grad()
def _projected(network: ProtoPNet, vectors: np.ndarray, labels: np.ndarray) -> Fitted:
    """Move each prototype onto a real segment that it holds, drop those that hold none, and refit the last layer."""
    from sklearn.linear_model import LogisticRegression

    network = network.cpu()
    latent = network.latent(torch.as_tensor(vectors, dtype=torch.float32)).numpy()
    flat, owners, classes = latent.reshape(-1, latent.shape[2]), labels.repeat(latent.shape[1]), network.classes.numpy()
    similarity = np.where(owners[:, None] == classes, flat @ unit(network.prototypes.numpy()).T, -2)
    # The nearest segment can be a loner between kinds. One with close neighbours of its own stands for more.
    merit = similarity.max(axis=1) + _TYPICALITY * _density(flat, owners)
    holder = similarity.argmax(axis=1)
    kept = np.unique(holder)
    chosen = np.array([np.where(holder == number, merit, -np.inf).argmax() for number in kept])
    weights, biases = np.zeros((1, len(kept))), np.zeros(1)
    if labels.max():
        last = LogisticRegression(C=_LAST_LAYER_C, class_weight="balanced", max_iter=1000)
        last.fit(_activation((latent @ flat[chosen].T).max(axis=1)), labels)
        weights, biases = last.coef_, last.intercept_
    if labels.max() == 1:  # scikit-learn gives the second class's logit alone
        weights, biases = np.vstack([0 * weights, weights]), np.array([0, biases[0]])
    transform = network.transform.numpy()
    examples, segments = np.divmod(chosen, latent.shape[1])
    return Fitted(network.centre.numpy(), transform, flat[chosen], classes[kept], examples, segments, weights, biases)


def _density(points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The mean cosine to the ten nearest points of the same class."""
    from sklearn.neighbors import NearestNeighbors

    density = np.zeros(len(points))
    for own in (owners == one for one in np.unique(owners)):
        distances, _ = NearestNeighbors(n_neighbors=min(11, own.sum())).fit(points[own]).kneighbors(points[own])
        density[own] = 1 - (distances**2).mean(axis=1) / 2
    return density
