package lab

import (
	"context"
	"errors"
	"net"
	"net/http/httptest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/lab/kubelet"
	"github.com/decant-project/decant/test/lab/linstorpod"
	"github.com/decant-project/decant/test/world"
)

// pollPeriod is the pace of the parts of the lab that have no watch.
const pollPeriod = 500 * time.Millisecond

// startLinstorPod puts the simulator behind a pod, which the workload API server reaches through one kubelet for all nodes.
func (l *Lab) startLinstorPod(ctx context.Context) error {
	l.LinstorPod = &linstorpod.Controller{Workload: l.Workload.Client, API: l.Linstor, TLS: l.World.LinstorPod == world.TLSPod, Log: l.log}
	// An API server takes any certificate from a kubelet, unless it is given a CA for them.
	server := httptest.NewUnstartedServer(kubelet.Handler(l.LinstorPod.Dial))
	server.Config.ErrorLog = l.log
	server.StartTLS()
	l.onStop(func() error {
		server.Close()
		return nil
	})
	address := server.Listener.Addr().(*net.TCPAddr)
	l.poll("kubelet", func(ctx context.Context) error { return l.advertiseKubelet(ctx, address) })
	return l.LinstorPod.Install(ctx)
}

func (l *Lab) advertiseKubelet(ctx context.Context, address *net.TCPAddr) error {
	var nodes corev1.NodeList
	if err := l.Workload.Client.List(ctx, &nodes); err != nil {
		return err
	}
	var errs error
	for _, node := range nodes.Items {
		if len(node.Status.Addresses) == 0 {
			patch := client.MergeFrom(node.DeepCopy())
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
			node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
			errs = errors.Join(errs, l.Workload.Client.Status().Patch(ctx, &node, patch))
		}
	}
	return errs
}

// poll calls step until the lab stops. An error is logged, and the next step tries again.
func (l *Lab) poll(name string, step func(context.Context) error) {
	l.routines.Go(func() {
		wait.UntilWithContext(l.life, func(ctx context.Context) {
			if err := step(ctx); err != nil && ctx.Err() == nil {
				l.log.Printf("%s: %v", name, err)
			}
		}, pollPeriod)
	})
}
