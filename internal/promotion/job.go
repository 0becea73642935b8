package promotion

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/drain"
)

const (
	// jobLabel marks decant's Jobs and their pods. A Job's Node is its owner.
	jobLabel    = drain.PromotionLabel
	nodeNameEnv = "DECANT_NODE_NAME"
)

// ruleSet is a Promotion that has been checked.
type ruleSet struct {
	wanted   int
	selector labels.Selector
	template batchv1.JobTemplateSpec
}

// compile checks a spec. It returns nil for nil, which starts no promotion but sees a running one through.
func compile(spec *v1alpha1.Promotion) (*ruleSet, error) {
	if spec == nil {
		return nil, nil
	}
	r := &ruleSet{wanted: int(spec.ControlPlaneNodes)}
	var err error
	if r.selector, err = metav1.LabelSelectorAsSelector(cmp.Or(spec.NodeSelector, &metav1.LabelSelector{})); err != nil {
		return nil, fmt.Errorf("spec.promotion.nodeSelector: %w", err)
	}
	if err := yaml.UnmarshalStrict(spec.JobTemplate.Raw, &r.template); err != nil {
		return nil, fmt.Errorf("spec.promotion.jobTemplate: %w", err)
	}
	if len(r.template.Spec.Template.Spec.Containers) == 0 {
		return nil, errors.New("spec.promotion.jobTemplate.spec.template.spec.containers is empty")
	}
	return r, nil
}

// jobFor makes a Job that is suspended, so that it can be created before the Node says that it runs.
// A Job that cannot be created then leaves the Node as it was, and a missing Job always means a deleted one.
func (r *ruleSet) jobFor(node *corev1.Node) *batchv1.Job {
	template := r.template.DeepCopy()
	job := &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: cmp.Or(template.Namespace, metav1.NamespaceSystem), Name: fmt.Sprintf("decant-promote-%.5x", sha256.Sum256([]byte(node.UID))),
		Labels: labels.Merge(template.Labels, labels.Set{jobLabel: "true"}), Annotations: template.Annotations,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
	}}
	// With a time to live, the Job could go before its result has been seen.
	job.Spec.Suspend, job.Spec.TTLSecondsAfterFinished = new(true), nil

	metav1.SetMetaDataLabel(&job.Spec.Template.ObjectMeta, jobLabel, "true")
	pod := &job.Spec.Template.Spec
	pod.NodeName, pod.RestartPolicy = node.Name, cmp.Or(pod.RestartPolicy, corev1.RestartPolicyNever)
	pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			containers[i].Env = append([]corev1.EnvVar{{Name: nodeNameEnv, Value: node.Name}}, containers[i].Env...)
		}
	}
	return job
}
