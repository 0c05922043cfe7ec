"""Slow, plain ways to get what the importance code computes fast."""

import numpy as np


def listed_trees(found):
    """Every tree of a Rashomon set, by TreeFARMS's own listing."""
    from treefarms.model.model_set import ModelSetContainer

    container = ModelSetContainer(found.graph)
    return [container.get_tree_at_idx_raw(place) for place in range(container.get_tree_count())]


def shap_of_tree(tree, rows, background):
    """Interventional SHAP values of one listed tree, from the shap library."""
    import shap

    nodes = []

    def add(node):
        place = len(nodes)
        nodes.append([-1, -1, -2, float(node.get("prediction", 0))])
        if "feature" in node:
            nodes[place][:3] = add(node["false"]), add(node["true"]), node["feature"]
        return place

    add(tree)
    if len(nodes) == 1:
        return np.zeros(rows.shape)
    left, right, features, values = map(np.array, zip(*nodes, strict=True))
    arrays = {"children_left": left, "children_right": right, "children_default": left, "features": features}
    arrays |= {
        "thresholds": np.full(len(nodes), 0.5),
        "values": values[:, None],
        "node_sample_weight": np.ones(len(nodes)),
    }
    masker = shap.maskers.Independent(background.astype(float), max_samples=len(background))
    explainer = shap.TreeExplainer({"trees": [arrays]}, masker, feature_perturbation="interventional")
    return explainer.shap_values(rows.astype(float), check_additivity=False)


def predictions_of_tree(tree, rows):
    if "feature" not in tree:
        return np.full(len(rows), tree["prediction"])
    yes, no = (predictions_of_tree(tree[answer], rows) for answer in ("true", "false"))
    return np.where(rows[:, tree["feature"]], yes, no)
