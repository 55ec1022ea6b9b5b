"""Labels made elsewhere, the release gate and the comparison of runs. Nothing here can read a reply."""
