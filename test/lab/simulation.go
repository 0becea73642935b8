package lab

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/lab/controlplane"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/referee"
	"github.com/decant-project/decant/test/world"
)

// A step of the stand-ins lists several kinds, so steps are spaced, and are rare while nothing changes.
const (
	shortestPause = 150 * time.Millisecond
	longestPause  = 3 * time.Second
)

// serveLinstor serves the simulator and returns its URL. Each write goes into linstor.log.
func (l *Lab) serveLinstor() (string, error) {
	writes, err := l.openLog("linstor")
	if err != nil {
		return "", err
	}
	l.Linstor.BeforeRequest(func(request linstorsim.Request) {
		if request.IsWrite() {
			writes.Printf("%s %s", request, request.Body)
		}
	})
	l.Linstor.Observe(func(linstorsim.Change) { l.wake() })
	return l.serve(l.Linstor)
}

// serve serves handler on a free loopback port until the lab stops, and returns its URL.
func (l *Lab) serve(handler http.Handler) (string, error) {
	return l.serveTLS(handler, nil)
}

// serveTLS is serve over TLS, unless secure is nil.
func (l *Lab) serveTLS(handler http.Handler, secure *tls.Config) (string, error) {
	listener, err := new(net.ListenConfig).Listen(l.life, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	scheme := "http://"
	if secure != nil {
		scheme, listener = "https://", tls.NewListener(listener, secure)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: l.log}
	context.AfterFunc(l.life, func() { _ = server.Close() })
	l.routines.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			l.end(err)
		}
	})
	return scheme + listener.Addr().String(), nil
}

// watch tells the referee and the stand-ins of every change to objects of these kinds.
func (l *Lab) watch(ctx context.Context, cluster *controlplane.Cluster, kinds []client.Object) error {
	informers, err := cache.New(cluster.Config, cache.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()})
	if err != nil {
		return err
	}
	report := func(before, after any) {
		if missed, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
			before = missed.Obj
		}
		// On a creation or a deletion, one of the two stays nil.
		old, _ := before.(client.Object)
		current, _ := after.(client.Object)
		if l.Referee != nil {
			l.Referee.ObjectChanged(old, current, referee.Unknown)
		}
		l.wake()
	}
	for _, kind := range kinds {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { report(nil, object) },
			UpdateFunc: report,
			DeleteFunc: func(object any) { report(object, nil) },
		})
		if err != nil {
			return err
		}
	}
	l.routines.Go(func() {
		if err := informers.Start(l.life); err != nil {
			l.end(err)
		}
	})
	if !informers.WaitForCacheSync(ctx) {
		return context.Cause(ctx)
	}
	return nil
}

// createKubeconfigSecret does what a control-plane provider would: it gives Cluster API, and decant, their way in.
func (l *Lab) createKubeconfigSecret(ctx context.Context) error {
	kubeconfig, err := os.ReadFile(l.Workload.Kubeconfig)
	if err != nil {
		return err
	}
	err = l.Management.Client.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: world.Namespace,
			Name:      world.ClusterName + "-kubeconfig",
			Labels:    map[string]string{clusterv1.ClusterNameLabel: world.ClusterName},
		},
		Type: clusterv1.ClusterSecretType,
		Data: map[string][]byte{"value": kubeconfig},
	})
	if err != nil {
		return fmt.Errorf("creating the workload cluster's kubeconfig Secret: %w", err)
	}
	return nil
}

func (l *Lab) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// runStandins steps the stand-ins until the lab stops: after any change, and when a timer of theirs or LINSTOR's is due.
func (l *Lab) runStandins() {
	for {
		changed, err := l.standins.Step(l.life)
		if l.life.Err() != nil {
			return
		}
		if err != nil {
			// They race with real controllers, so conflicts are normal. The next step tries again.
			l.log.Print("stand-ins: ", err)
		}
		if changed || err != nil {
			l.wake()
		}
		time.Sleep(shortestPause)
		select {
		case <-l.life.Done():
		case <-l.changed:
		case <-time.After(l.untilNextEvent()):
		}
	}
}

func (l *Lab) untilNextEvent() time.Duration {
	pause := longestPause
	if due, ok := l.standins.NextEvent(); ok {
		pause = min(pause, time.Until(due))
	}
	if l.Linstor == nil {
		return pause
	}
	if due, ok := l.Linstor.NextEvent(); ok {
		pause = min(pause, time.Until(due))
	}
	return pause
}
