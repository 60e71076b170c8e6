package metadata

// Blank reports whether the image is from before the first controller's first decision, so that its lack of ACLs and
// credentials means nothing. That is so while a cluster is bootstrapped, and on a new disk until the log arrives.
func (im *Image) Blank() bool { return im.Counters.StaticMinISR == 0 }
