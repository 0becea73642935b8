package infra

import "k8s.io/apimachinery/pkg/runtime"

// Apart from their metadata the kinds hold plain values, which an assignment copies.

// DeepCopy returns a copy that shares nothing with the original.
func (in *HostCluster) DeepCopy() *HostCluster {
	out := *in
	in.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (in *HostCluster) DeepCopyObject() runtime.Object {
	return in.DeepCopy()
}

// DeepCopyObject implements runtime.Object.
func (in *HostClusterList) DeepCopyObject() runtime.Object {
	return &HostClusterList{TypeMeta: in.TypeMeta, ListMeta: *in.DeepCopy(), Items: copyItems(in.Items, (*HostCluster).DeepCopy)}
}

// DeepCopy returns a copy that shares nothing with the original.
func (in *HostMachine) DeepCopy() *HostMachine {
	out := *in
	in.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (in *HostMachine) DeepCopyObject() runtime.Object {
	return in.DeepCopy()
}

// DeepCopyObject implements runtime.Object.
func (in *HostMachineList) DeepCopyObject() runtime.Object {
	return &HostMachineList{TypeMeta: in.TypeMeta, ListMeta: *in.DeepCopy(), Items: copyItems(in.Items, (*HostMachine).DeepCopy)}
}

// DeepCopy returns a copy that shares nothing with the original.
func (in *HostMachineTemplate) DeepCopy() *HostMachineTemplate {
	out := *in
	in.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (in *HostMachineTemplate) DeepCopyObject() runtime.Object {
	return in.DeepCopy()
}

// DeepCopyObject implements runtime.Object.
func (in *HostMachineTemplateList) DeepCopyObject() runtime.Object {
	return &HostMachineTemplateList{TypeMeta: in.TypeMeta, ListMeta: *in.DeepCopy(), Items: copyItems(in.Items, (*HostMachineTemplate).DeepCopy)}
}

func copyItems[T any](items []T, deepCopy func(*T) *T) []T {
	out := make([]T, len(items))
	for i := range items {
		out[i] = *deepCopy(&items[i])
	}
	return out
}
