"""Outdated information: which posts and pages announce something that is now over.

After A. O. Aronov, "Algorithm of the detection of the outdated information on the basis of
analysis of data sites" (2018). A text becomes `tokens`; the `absolute` and `relative` forms find
its `mentions` of dates; `verdicts` judges it by the latest; and `actions` changes the store.
"""
