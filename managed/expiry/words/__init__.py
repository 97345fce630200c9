"""The words of dates, one module a language.

A module has `WORDS`, which gives each kind its spellings, by value where the kind has values.
Commas part the spellings, `(a|b)` stands for each alternative, and a leading `?` marks a word
that also means something else, and so needs support from its neighbours. `PAST` and `FUTURE` match
the words that show a sentence's tense.
"""
