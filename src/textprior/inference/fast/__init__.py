"""Fast paths of the plain scorer. The tests hold each to the same answers."""
