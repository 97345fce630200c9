# The least that a policy needs. The topic is named after the file.

# Keep the quotes: without them, YAML reads a hashtag as a comment.
seeds: ["#earthquake"]

# Bluesky's firehose is free, and needs no account.
sources:
  jetstream: true
