# An event of a few weeks on X and Bluesky, for a fixed sum.
topic: river-flood

seeds:
  - "#riverflood"
  - flood warning

# Optional: posts that show what the topic is.
examples:
  - The river has burst its banks, and the old town is being evacuated

# Secrets stay out of this file. These two read X_BEARER_TOKEN and BLUESKY_APP_PASSWORD.
sources:
  x:
    cap: {dollars: 200, per: month}  # over every topic that uses the token
  bluesky:
    handle: your-name.bsky.social

# A total is paced up to the end, with more for surges. The last day is included.
budget: {dollars: 150, per: total}
start: 2030-03-01
end: 2030-03-21

languages: [en, fr]
lean: recall

# In a clause, a space means AND and a minus means NOT.
pinned:
  - 'evacuation "old town" -drill'
banned: ["#giveaway"]

# Apprise URLs hold passwords, so they come from the environment or a file.
alerts:
  urls_env: FLOOD_ALERT_URLS
