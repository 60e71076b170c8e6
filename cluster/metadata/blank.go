package metadata

// Blank reports whether the image lacks the cluster's first decision, so that it says nothing of ACLs and
// credentials. That holds while a cluster is founded, and on a new disk until the log arrives.
func (im *Image) Blank() bool { return im.Counters.StaticMinISR == 0 }
