"""The packages, the images and the ways onto a cluster. `scripts/test shipping` runs these."""
