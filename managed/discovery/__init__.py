"""Keyword discovery, after "Алгоритмы поиска для сбора данных из социальных сетей" (Penza, 2021).

Stop words are dropped and the rest lemmatised (`lemmas`). Posts are clustered by TF-IDF
(`clustering`), and each cluster's hashtags and n-grams are ranked (`ranking`). `stream` carries the
clusters from batch to batch in the store, and `carried` does so with none. Both merge in `view`.
"""
