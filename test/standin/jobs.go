package standin

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EndJobs has the pods of Jobs end in that phase as soon as they run, from now on. With none, they keep running.
func (s *StandIns) EndJobs(phase corev1.PodPhase) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobOutcome = phase
}

func isOfJob(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "Job"
}

// endPod reports that a pod's containers have exited.
func endPod(ctx context.Context, t *turn, pod *corev1.Pod, phase corev1.PodPhase) error {
	exit := corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.NewTime(t.now)}
	if phase == corev1.PodFailed {
		exit.Reason, exit.ExitCode = "Error", 1
	}
	pod.Status.Phase = phase
	pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		status.Ready, status.State = false, corev1.ContainerState{Terminated: new(exit)}
	}
	return t.wrote(t.workload.Status().Update(ctx, pod))
}
