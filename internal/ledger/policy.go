package ledger

// MarksAnnotation is the key under which a policy says that its triggers or its promotion may have
// left something on a cluster's Nodes. A deleted policy stays until that has been undone.
func MarksAnnotation(cluster string) string { return "marks.decant.cluster.x-k8s.io/" + cluster }
