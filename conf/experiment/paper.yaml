# The papers in full.
defaults:
  - pulse
  - tracker
