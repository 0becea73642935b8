package faults

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/test/world"
)

// sicknesses make what LINSTOR reports differ from what the disks hold, or keep it from reporting.
// They end by the node's name, so they also strike a new host that has taken the name over.
var sicknesses = map[string]beginning{
	"LinksAreCut": func(s stage) func() {
		_ = s.Linstor.CutDRBD(s.node)
		return func() { _ = s.Linstor.JoinDRBD(s.node) }
	},
	"LinksStayCut": func(s stage) func() { _ = s.Linstor.CutDRBD(s.node); return nil },
	"SatelliteHangs": func(s stage) func() {
		_ = s.Linstor.HangSatellite(s.node, true)
		return func() { _ = s.Linstor.HangSatellite(s.node, false) }
	},
	// A satellite with thick pools answers every read, so decant cannot name it and retries until the hang is over.
	"SatelliteStaysHung": func(s stage) func() {
		_ = s.Linstor.HangSatellite(s.node, true)
		if !slices.ContainsFunc(s.World.Pools, func(pool world.Pool) bool { return pool.Name == s.pool && pool.Thick }) {
			return nil
		}
		return func() { _ = s.Linstor.HangSatellite(s.node, false) }
	},
}

// churn has the CSI driver attach and detach around a move, while its cache may be stale.
var churn = map[string]beginning{
	"WorkloadsStop": func(s stage) func() { s.scaleWorkloads(0); return func() { s.scaleWorkloads(1) } },
	// The driver's cache is at its oldest just after a replica has gone, if the move was quick.
	"WorkloadsStopAfterAMove": func(s stage) func() {
		disks := s.diskCount()
		stop := s.every(time.Second, func() {
			now := s.diskCount()
			if now < disks {
				s.scaleWorkloads(0)
			}
			disks = now
		})
		return func() { stop(); s.scaleWorkloads(1) }
	},
	"PodsKeepRestarting": func(s stage) func() {
		replicas := int32(1)
		stop := s.every(time.Duration(2+s.random.IntN(12))*time.Second, func() {
			replicas = 1 - replicas
			s.scaleWorkloads(replicas)
		})
		return func() { stop(); s.scaleWorkloads(1) }
	},
	"IdleVolumeIsVisited": stage.visit,
	"DriverKeepsListing": func(s stage) func() {
		return s.every(time.Duration(1+s.random.IntN(20))*time.Second, func() { _ = s.Linstor.DriverReads() })
	},
}

func (s stage) every(period time.Duration, act func()) (stop func()) {
	var stopped bool
	var tick func()
	tick = func() {
		if !stopped {
			act()
			s.After(period, tick)
		}
	}
	s.After(period, tick)
	return func() { stopped = true }
}

func (s stage) diskCount() (disks int) {
	for _, definition := range s.Linstor.Definitions() {
		disks += len(definition.DiskfulNodes())
	}
	return disks
}

func (s stage) scaleWorkloads(replicas int32) {
	var sets appsv1.StatefulSetList
	_ = s.Workload.List(context.Background(), &sets)
	for _, set := range sets.Items {
		set.Spec.Replicas = &replicas
		_ = s.Workload.Update(context.Background(), &set)
	}
}

// visit runs a pod on a volume that has none, as a backup job does.
func (s stage) visit() (end func()) {
	v := s.anyVolume()
	if v.NoPV || v.UsedOn != "" || v.PodOf != "" || vmOf(s.World, v) != nil || s.Pod(v.Name) != nil {
		return nil
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: world.Namespace, Name: fmt.Sprintf("visitor-%s-%d", v.Name, s.random.IntN(1e6))},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "backup"}},
			Volumes: []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.Name},
			}}},
		},
	}
	if !v.LocalOnly {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: s.node}
	}
	_ = s.Workload.Create(context.Background(), pod)
	return func() { _ = s.Workload.Delete(context.Background(), pod) }
}
