"""What do both sides look like? Section 3.4.5 of "What is Different Between These Datasets?"."""

from dsdiff_ops.engines.base import Engine
from dsdiff_ops.model import SIDES, Points, Result, Scatter
from dsdiff_ops.model.wording import names
from dsdiff_ops.products.base import Context
from dsdiff_ops.products.projection import Projection, rounded
from dsdiff_ops.products.representation import Representation


class Map(Engine):
    name = "map"
    effort = 0
    marks_values = True
    question = "What do both sides look like?"
    needs = (Projection,)

    def explain(self, context: Context) -> Result:
        arrays = context.product(Projection).arrays
        places = {name: rounded(arrays[name]) for name in (*SIDES, "prototypes")}
        known = {side: {key: arrays[f"{side}_{key}"] for key in ("rows", "nearest")} for side in SIDES}
        (x, y), terms = places["prototypes"].T, context.terms
        vectors = context.schema.vectors if Representation.of(context).cosine else []
        alike = f"rows with similar vectors in {names(vectors)}" if vectors else "similar rows"
        picture = Scatter(
            title="Both sides on one map",
            caption=(
                f"Each dot is a row, and {alike} lie close together. Look for regions that are crowded on one side "
                "and bare on the other. P1, P2 and so on mark the prototypes, typical rows of the "
                f"{terms.reference} data. "
                f"One PaCMAP projection of {len(places['reference']):,} {terms.reference} and "
                f"{len(places['current']):,} "
                f"{terms.current} rows; its axes have no units."
            ),
            groups={side: Points(x=places[side][:, 0], y=places[side][:, 1], **known[side]) for side in SIDES},
            marks=Points(x=x, y=y, labels=[f"P{number}" for number in range(1, len(x) + 1)]),
            panels=True,
        )
        return Result(evidence=[picture])
