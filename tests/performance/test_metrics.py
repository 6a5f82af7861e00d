import numpy as np
import pytest
from sklearn import metrics as sk

from osdre.performance.metrics import metrics_of, targets_of


def drawn(classes, rng):
    """Predictions with ties, and labels that follow them."""
    if not classes:
        return (said := rng.normal(size=(300, 1))), said[:, 0] + rng.normal(size=300)
    chances = rng.multinomial(8, rng.dirichlet(np.ones(classes), 300)) / 8
    labels = (rng.random((300, 1)) > chances.cumsum(axis=1)).sum(axis=1).astype(float)
    return chances[:, classes == 2 :], labels


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_true_labels_give_scikit_learns_figures(classes, rng):
    said, y = drawn(classes, rng)
    if classes:
        decided, scores = (
            (said[:, 0] >= 0.5, said[:, 0]) if classes == 2 else (said.argmax(1), said)
        )
        average = "binary" if classes == 2 else "macro"
        shares = sk.precision_recall_fscore_support(y, decided, average=average)[:3]
        auc = sk.roc_auc_score(y, scores, multi_class="ovr")
        expected = [sk.accuracy_score(y, decided), *shares, auc]
    else:
        expected = [sk.mean_absolute_error(y, said), sk.root_mean_squared_error(y, said)]
    targets = targets_of(said, y, classes)
    assert [f(said, targets).value for f in metrics_of(classes).values()] == pytest.approx(expected)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_each_influence_is_its_metrics_slope(classes, rng):
    said, y = drawn(classes, rng)
    targets = 0.1 + 0.5 * targets_of(said, y, classes)
    step = 1e-6 * rng.normal(size=targets.shape)
    for metric in metrics_of(classes).values():
        before, after = metric(said, targets), metric(said, targets + step)
        predicted = (before.influence(said) * step).sum() / len(y)
        assert after.value - before.value == pytest.approx(predicted, rel=1e-3)


def test_rare_classes_count_by_their_chance_of_coming(rng):
    chances = rng.dirichlet(1 / np.arange(1, 21) ** 2, 100)
    recall = metrics_of(20)["recall"]
    draws = ((rng.random((100, 1)) > chances.cumsum(axis=1)).sum(axis=1) for _ in range(200))
    realised = [recall(chances, targets_of(chances, 1.0 * y, 20)).value for y in draws]
    assert recall(chances, chances).value == pytest.approx(np.mean(realised), abs=0.03)
