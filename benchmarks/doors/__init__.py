"""Each feature, through each interface, on each store and at three sizes."""
