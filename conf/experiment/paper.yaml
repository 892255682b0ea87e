# The papers in full.
defaults:
  - pulse
