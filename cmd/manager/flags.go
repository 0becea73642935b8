package main

import (
	"flag"
	"time"

	"github.com/spf13/pflag"
	capiflags "sigs.k8s.io/cluster-api/util/flags"
)

// options has the flags that Cluster API providers usually have, under the same names.
type options struct {
	leaderElect          bool
	leaderElectNamespace string
	leaseDuration        time.Duration
	renewDeadline        time.Duration
	retryPeriod          time.Duration

	namespace   string
	watchFilter string
	syncPeriod  time.Duration
	qps         float32
	burst       int

	healthAddress   string
	profilerAddress string
	verbosity       uint8
	loggingFormat   string
	manager         capiflags.ManagerOptions
}

func (o *options) addFlags(fs *pflag.FlagSet) {
	fs.BoolVar(&o.leaderElect, "leader-elect", false, "Hold a lease, so that only one manager acts. Needed whenever two can run at once, as during an upgrade.")
	fs.StringVar(&o.leaderElectNamespace, "leader-elect-namespace", "", "Namespace of the lease. Default: the pod's own.")
	fs.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long others wait before they take over a lease that is not renewed.")
	fs.DurationVar(&o.renewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its lease before it stops.")
	fs.DurationVar(&o.retryPeriod, "leader-elect-retry-period", 2*time.Second, "Time between attempts to take or renew the lease.")

	fs.StringVar(&o.namespace, "namespace", "", "Work only on the Clusters of this namespace. Default: all.")
	fs.StringVar(&o.watchFilter, "watch-filter", "", "Work only on Clusters whose label cluster.x-k8s.io/watch-filter has this value.")
	fs.DurationVar(&o.syncPeriod, "sync-period", 10*time.Minute, "How often every watched object is reconciled.")
	fs.Float32Var(&o.qps, "kube-api-qps", 50, "Requests a second to each API server.")
	fs.IntVar(&o.burst, "kube-api-burst", 100, "Requests in one burst to each API server.")

	fs.StringVar(&o.healthAddress, "health-addr", ":9440", "Address of /healthz and /readyz.")
	fs.StringVar(&o.profilerAddress, "profiler-address", "", "Address of the pprof endpoint. Default: off.")
	fs.Uint8VarP(&o.verbosity, "v", "v", 0, "Log verbosity, from 0 to 7. More counts as 7, so that no Secret is logged.")
	fs.StringVar(&o.loggingFormat, "logging-format", "text", "Log format: text or json.")
	capiflags.AddManagerOptions(fs, &o.manager)
	fs.AddGoFlag(flag.Lookup("kubeconfig"))
}
