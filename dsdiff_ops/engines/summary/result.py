"""The findings, metrics and evidence of a trained prototype network."""

from importlib.util import find_spec
from itertools import zip_longest
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from dsdiff_ops.engines.summary.coverage import aucc, coverage_curve
from dsdiff_ops.engines.summary.fitting import Summarised
from dsdiff_ops.engines.summary.payloads import Network, Prototype
from dsdiff_ops.model import SIDES, Curve, Finding, Gallery, Points, Result, Scatter
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.media.embeddings import MediaEmbeddings
from dsdiff_ops.products.media.exhibits import Part, exhibit
from dsdiff_ops.products.projection import flattened
from dsdiff_ops.stats.confirmer import Confirmer
from dsdiff_ops.stats.subgroups.sample import Limits

_NEIGHBOURS = 10  # as in Appendix B.6
_RANDOM_DRAWS = 30
_ALPHA = 0.01
_MAPPED = 1_000


def describe(context: Context, found: Summarised) -> Result:
    network, latent = found.network, found.network.latent(found.vectors)
    similarity = network.similarity(found.vectors)
    accuracy, told_apart = _accuracy(found)
    findings = _findings(context, found, latent, similarity)
    random = np.random.default_rng(context.seed)
    picks = (
        latent[random.choice(len(latent), count, replace=False), random.integers(latent.shape[1], size=count)]
        for count in [len(findings)] * _RANDOM_DRAWS
    )
    by_chance = [(latent @ pick.T).max(axis=1) for pick in picks]
    metrics: dict[str, float | None] = {
        "aucc": aucc(similarity),
        "aucc_random": float(np.mean([aucc(one) for one in by_chance])),
        "accuracy": accuracy,
        "prototypes": len(findings),
    }
    if found.repeats:
        metrics["stability"] = float(np.mean([_own(finding).stability or 0 for finding in findings]))
    verdict = f"On {found.held_out.sum():,} held-out examples, its balanced accuracy is {accuracy:.0%}, and chance 50%."
    if told_apart:
        verdict = f"The network tells the sides apart. {verdict}"
    else:
        verdict = f"The network cannot tell the sides apart: most examples could be from either. {verdict}"
    ordered = [sorted((one for one in findings if _own(one).side == side), key=_rank) for side in SIDES]
    ranked = [one for pair in zip_longest(*ordered[::-1]) for one in pair if one]
    ranked[0] = ranked[0].saying(network=Network(accuracy=accuracy, tells_apart=told_apart))
    return Result(
        findings=ranked,
        metrics=metrics,
        evidence=[
            *(_gallery(context, own, verdict) for own in ordered),
            _coverage(similarity, by_chance, metrics),
            _map(found, latent, similarity, [_own(finding).prototype for finding in findings], context.seed),
        ],
        notes=[verdict] * (not told_apart) + context.sampling_notes(_embeddings(context).sample_rows or 0),
    )


def _embeddings(context: Context) -> MediaEmbeddings:
    product = context.steps[MediaEmbeddings.name]
    assert isinstance(product, MediaEmbeddings)
    return product.settled(context)


def _own(finding: Finding) -> Prototype:
    assert isinstance(finding.payload, Prototype)
    return finding.payload


def _rank(finding: Finding) -> int:
    return int(_own(finding).prototype[1:])


def _accuracy(found: Summarised) -> tuple[float, bool]:
    """The balanced accuracy on the held-out examples, and whether it is beyond chance."""
    current, said = found.sides[found.held_out] == 1, found.network.predict(found.vectors[found.held_out]) == 1
    confirmer = Confirmer.of(current, np.ones_like(current), Limits(_ALPHA))
    return float(1 + np.diff(confirmer.shares(said))[0]) / 2, confirmer.confirm(said, 1.0, rose=True) is not None


def _findings(context: Context, found: Summarised, latent: np.ndarray, similarity: np.ndarray) -> list[Finding]:
    """In the order of the network's prototypes."""
    network, nearest = found.network, similarity.argmax(axis=1)
    # On held-out examples, as training draws the others to their own side's prototypes.
    counts = np.array(
        [
            np.bincount(nearest[found.held_out & (found.sides == side)], minlength=len(network.classes))
            for side in (0, 1)
        ]
    )
    shares = counts / counts.sum(axis=1, keepdims=True)
    lead = np.where(network.classes, 1, -1) * (shares[1] - shares[0])
    order = np.argsort(-lead, kind="stable").tolist()
    findings = []
    for number, (own, example) in enumerate(zip(network.classes, found.examples, strict=True)):
        side, is_own = SIDES[own], network.classes == own
        likeness = latent @ network.prototypes[number]
        others = np.setdiff1d(np.flatnonzero(found.sides == own), [example])
        # A quarter of a clip matches any clip with that one sound, so the rest of the two counts as much.
        alike = likeness.max(axis=1) + np.einsum("esd,sd->e", latent, latent[example]) / latent.shape[1]
        shown = [example, *others[np.argsort(-alike[others], kind="stable")[:_NEIGHBOURS]]]
        fields: dict[str, Any] = {
            "side": side,
            "prototype": f"{side[0].upper()}{[one for one in order if is_own[one]].index(number) + 1}",
            "modality": context.schema.modality,
        }
        if latent.shape[1] > 1:
            segments = [network.segments[number], *likeness[shown[1:]].argmax(axis=1)]
            lengths = [_length(context, own, found.rows[at]) for at in shown]
            fields["segments"] = [_part(*pair, latent.shape[1]) for pair in zip(segments, lengths, strict=True)]
        if found.repeats:
            home = np.flatnonzero(is_own)[similarity[:, is_own].argmax(axis=1)]
            came_back = [((home[again] == number) & (found.sides[again] == own)).any() for again in found.repeats]
            fields["stability"] = float(np.mean(came_back))
        findings.append(
            Finding(
                payload=Prototype(**fields),
                columns=context.schema.contents,
                reference=shares[0, number],
                current=shares[1, number],
                rows={"reference": [], "current": []} | {side: found.rows[shown]},
            )
        )
    return findings


def _length(context: Context, side: int, row: int) -> float:
    """Of what the encoder saw: in seconds, or in points."""
    facts = context.tables[SIDES[side]].media.facts(row)
    return facts.get("length") or min(facts["duration (s)"], _embeddings(context).seconds)


def _part(segment: int, length: float, segments: int) -> Part:
    return round(segment * length / segments, 2), round((segment + 1) * length / segments, 2)


def _gallery(context: Context, findings: list[Finding], verdict: str) -> Gallery:
    side, is_cut = _own(findings[0]).side, bool(_own(findings[0]).segments)
    exhibits = [
        exhibit(
            context.tables[side],
            one.rows[side][0],
            f"{_own(one).prototype}, {one.reference:.0%} → {one.current:.0%}",
            _own(one).segments[0] if is_cut else None,
        )
        for one in findings
    ]
    guide = "Under each: the share of the held-out {}, then of the {} data, that is closest to it.".format(
        *context.terms
    )
    guide += " The prototype is the marked part." * is_cut
    return Gallery(
        title=f"Prototypes of the {context.terms.of(side)} data", caption=f"{guide} {verdict}", exhibits=exhibits
    )


def _coverage(similarity: np.ndarray, by_chance: list[np.ndarray], metrics: dict[str, float | None]) -> Curve:
    shares = np.linspace(0, 1, 101)
    return Curve(
        title="How much of the data the prototypes cover",
        caption=(
            f"The area under the curve (AUCC) is {metrics['aucc']:.1f} of 100, against {metrics['aucc_random']:.1f} "
            "for as many random examples. It rates the prototypes, and says nothing about drift."
        ),
        x=(100 * shares).round(),
        series={
            "prototypes": coverage_curve(similarity, shares),
            "random examples": np.mean([coverage_curve(one, shares) for one in by_chance], axis=0),
        },
        x_axis="percent of examples that each prototype takes in",
        y_axis="covered by at least one",
        percent=True,
    )


def _map(found: Summarised, latent: np.ndarray, similarity: np.ndarray, labels: list[str], seed: int) -> Scatter:
    drawn = np.random.default_rng(seed).permutation(len(latent))[:_MAPPED]
    # An example stands where its segment that best matches a prototype does.
    best = np.einsum("esd,ed->es", latent, found.network.prototypes[similarity.argmax(axis=1)]).argmax(axis=1)
    points = np.vstack([latent[drawn, best[drawn]], found.network.prototypes])
    flat = flattened(points, seed) if find_spec("pacmap") else PCA(2, random_state=seed).fit_transform(points)
    examples, marks = np.split(flat.astype(float).round(2), [len(drawn)])
    known = {"x": examples[:, 0], "y": examples[:, 1], "rows": found.rows[drawn]}
    known["nearest"] = similarity.argmax(axis=1)[drawn]
    groups = {
        side: Points(**{key: own[found.sides[drawn] == place] for key, own in known.items()})
        for place, side in enumerate(SIDES)
    }
    return Scatter(
        title="The network's own map",
        caption=(
            "Its latent space in two dimensions, with the prototypes marked. It was trained to part the sides, so they "
            "look farther apart here than they are; the held-out accuracy is the fair measure."
        ),
        groups=groups,
        marks=Points(x=marks[:, 0], y=marks[:, 1], labels=labels),
    )
