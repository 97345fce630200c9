# A long study on free sources, under the rules of an ethics board.
topic: open-science

seeds: ["#openscience", "#openaccess"]

sources:
  jetstream: true
  mastodon:
    url: https://mastodon.social

budget: {reads: 20000, per: day}
reposts: false
lean: precision

# New terms wait until someone accepts them with `topictrack suggest`.
new_terms: suggest

# Each week, look for posts that their authors have deleted, and erase them.
purge:
  every_days: 7
  share: 0.1

# Erase every post a year after it was collected.
retention_days: 365
