"""What a user of pandas and scikit-learn would write in place of each `fastsvm` command.

`python bench/script.py COMMAND ARGUMENT...` imports only what that command needs.
"""

import pickle
import sys
from pathlib import Path
from typing import Any


def read(path: str, width: int | None = None) -> tuple[Any, Any]:
    if path.endswith(".svm"):
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(path, n_features=width, zero_based=False)
        return X.toarray(), y
    import pandas as pd

    table = pd.read_csv(path) if path.endswith(".csv") else pd.read_json(path, lines=True)
    y = table.pop("label")
    return table.get("text", table), y


def encoder(X: Any) -> Any:
    if X.ndim == 1:
        from sklearn.feature_extraction.text import TfidfVectorizer

        return TfidfVectorizer(sublinear_tf=True)
    from sklearn.preprocessing import StandardScaler

    return StandardScaler()


def train(data: str, model: str, name: str) -> None:
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import SVC, LinearSVC

    X, y = read(data)
    pipeline = make_pipeline(encoder(X), SVC() if name == "svc" else LinearSVC())
    Path(model).write_bytes(pickle.dumps(pipeline.fit(X, y)))


def predictions(model: str, data: str) -> tuple[Any, Any]:
    pipeline = pickle.loads(Path(model).read_bytes())
    X, y = read(data, getattr(pipeline, "n_features_in_", None))
    return y, pipeline.predict(X)


def predict(model: str, data: str) -> None:
    print("\n".join(map(str, predictions(model, data)[1].tolist())))


def evaluate(model: str, data: str) -> None:
    from sklearn.metrics import classification_report, confusion_matrix

    y, predicted = predictions(model, data)
    print(classification_report(y, predicted, zero_division=0), confusion_matrix(y, predicted))


def convert(source: str, target: str) -> None:
    X, y = read(source)
    if target.endswith(".csv"):
        import pandas as pd

        pd.DataFrame(X).assign(label=y).to_csv(target, index=False)
        return
    from sklearn.datasets import dump_svmlight_file

    X = encoder(X).fit_transform(X) if X.ndim == 1 else X
    dump_svmlight_file(X, y.factorize(sort=True)[0], target, zero_based=False)


if __name__ == "__main__":
    commands: dict[str, Any] = {f.__name__: f for f in (train, predict, evaluate, convert)}
    commands[sys.argv[1]](*sys.argv[2:])
