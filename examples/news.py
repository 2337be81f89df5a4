"""Multi-label news categorisation from raw text: Reuters-21578, ModApte split, 90 topics."""

import numpy as np
from data import texts
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer

import fastsvm

train, test = texts("reuters21578_modapte")
topics = MultiLabelBinarizer()
Y, Y_test = topics.fit_transform(train.labels), topics.transform(test.labels)


def break_even(scores: np.ndarray) -> float:
    """Micro-averaged precision where it equals recall; tied scores share the last places."""
    n_labels = Y_test.sum()
    bar = np.sort(scores, axis=None)[-n_labels]
    above, tied = Y_test[scores > bar], Y_test[scores == bar]
    return 100 * (above.sum() + (n_labels - above.size) * tied.mean()) / n_labels


counts = fastsvm.CountVectorizer(min_df=3, stop_words="english")
weights = fastsvm.TfidfVectorizer(min_df=3, stop_words="english", sublinear_tf=True)
# Published: Manning, Raghavan and Schütze, Introduction to Information Retrieval, table 15.2.
for name, features, classifier, published in [
    ("Naive Bayes", counts, fastsvm.MultinomialNB(), 72.3),
    ("decision tree", weights, fastsvm.DecisionTreeClassifier(random_state=0), 79.4),
    ("linear SVM", weights, fastsvm.LinearSVC(), 87.5),
    ("RBF SVM", weights, fastsvm.SVC(C=10, gamma=0.8), 86.4),
]:
    model = make_pipeline(features, fastsvm.OneVsRestClassifier(classifier)).fit(train.text, Y)
    score = getattr(model, "decision_function", None) or model.predict_proba
    print(f"{name}: {break_even(score(test.text)):.1f} (published {published})")

story = "Wheat and corn exports to the Soviet Union rose by 2 mln tonnes, the USDA said."
print(story, *topics.inverse_transform(model.predict([story])))
