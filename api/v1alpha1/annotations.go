package v1alpha1

// Annotations on a Machine.
const (
	// PreDrainHookAnnotation holds a deleted Machine until its removal is known to be possible and its turn has come.
	PreDrainHookAnnotation = "pre-drain.delete.hook.machine.cluster.x-k8s.io/decant"

	// PreTerminateHookAnnotation holds a deleted Machine until nothing depends on its disks.
	PreTerminateHookAnnotation = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant"

	// SkipAnnotation removes both hooks with no proof, and keeps them off. Any value but "false" counts.
	SkipAnnotation = "decant.cluster.x-k8s.io/skip"

	// AcceptDataLossAnnotation is a comma-separated list of NAMESPACE/CLAIM, RESOURCE or RESOURCE@SNAPSHOT
	// that no longer block the Machine's removal.
	AcceptDataLossAnnotation = "decant.cluster.x-k8s.io/accept-data-loss"
)
