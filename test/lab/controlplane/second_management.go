package controlplane

import (
	"context"
	"errors"
	"os"

	"github.com/decant-project/decant/test/lab/process"
)

// StartSecondManagement returns a plane with no workload cluster, and a management cluster that has Cluster API
// but not decant. Its files go in dir, and its API server also gets these flags. The caller must stop it.
func (p *Plane) StartSecondManagement(ctx context.Context, dir string, apiServerFlags ...string) (*Plane, error) {
	processes, err := process.NewGroup()
	if err != nil {
		return nil, err
	}
	second := &Plane{options: p.options, processes: processes}
	second.options.Dir = dir
	if err := second.startManagementAlone(ctx, apiServerFlags); err != nil {
		return nil, errors.Join(err, second.Stop())
	}
	return second, nil
}

func (p *Plane) startManagementAlone(ctx context.Context, apiServerFlags []string) (err error) {
	if err := os.MkdirAll(p.statePath(), 0o700); err != nil {
		return err
	}
	if p.keys, err = generateKeys(p.statePath()); err != nil {
		return err
	}
	etcdURL, err := p.startEtcd(ctx)
	if err != nil {
		return err
	}
	if p.Management, err = p.startAPIServer(ctx, "management", etcdURL, apiServerFlags...); err != nil {
		return err
	}
	return p.startClusterAPI(ctx)
}
