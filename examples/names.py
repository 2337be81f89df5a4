"""The gender of a first name from its last one and two letters, by Naive Bayes."""

from data import texts
from sklearn.pipeline import make_pipeline

import fastsvm


def features(name: str) -> dict[str, str]:
    return {"last letter": name[-1:].lower(), "last two": name[-2:].lower()}


train, test = texts("names")
endings, bayes = fastsvm.DictVectorizer(), fastsvm.MultinomialNB()
model = make_pipeline(endings, bayes).fit(train.text.map(features), train.labels.str[0])
print(f"accuracy: {100 * model.score(test.text.map(features), test.labels.str[0]):.1f}")
for evidence in bayes.most_informative_features(5, endings.get_feature_names_out()):
    print(evidence.feature, "suggests", evidence.favours)
