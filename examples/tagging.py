"""Parts of speech from each word's spelling and its neighbours', by a linear SVM: CoNLL-2000."""

from data import texts
from sklearn.pipeline import make_pipeline

import fastsvm

train, test = texts("conll2000")
tagger = make_pipeline(fastsvm.TokenFeatures(window=1, min_count=2), fastsvm.LinearSVC(C=0.1))
tagger.fit(train.text.str.split(), train.pos.explode())  # a row, and a tag, for each word
print(f"accuracy: {100 * tagger.score(test.text.str.split(), test.pos.explode()):.1f}")

sentence = ["Zorblex", "shares", "plummeted", "17", "%", "on", "Friday", "."]
print(*map("{}/{}".format, sentence, tagger.predict([sentence])))
