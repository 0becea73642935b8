package acceptance

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	lapi "github.com/LINBIT/golinstor/client"
	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/decant-project/decant/test/lab/process"
)

// attacher does what CSI's ControllerPublish and ControllerUnpublish do.
type attacher interface {
	attach(ctx context.Context, resource, node string) error
	detach(ctx context.Context, resource, node string) error
}

// plainAttacher makes the driver's calls itself. It has no cache.
type plainAttacher struct{ api api }

func (p plainAttacher) attach(ctx context.Context, resource, node string) error {
	replicas, err := p.api.replicas(ctx, resource)
	if r, has := replicaOn(replicas, node); err != nil || has && !r.deleting() {
		return err
	}
	return p.api.post(ctx, "resource-definitions/"+resource+"/resources/"+node+"/make-available", lapi.ResourceMakeAvailable{})
}

func (p plainAttacher) detach(ctx context.Context, resource, node string) error {
	replicas, err := p.api.replicas(ctx, resource)
	if r, has := replicaOn(replicas, node); !has || r.hasDisk() {
		return err
	}
	return p.api.delete(ctx, "resource-definitions/"+resource+"/resources/"+node+"?keep_tiebreaker=true")
}

// driver is a running linstor-csi.
type driver struct {
	version    string
	processes  *process.Group
	socketDir  string
	connection *grpc.ClientConn
}

// startDriver leaves the driver's caches as they are shipped. The caller must call stop, even after an error.
func startDriver(ctx context.Context, c Config) (*driver, error) {
	d := &driver{}
	var err error
	if d.processes, err = process.NewGroup(); err != nil {
		return d, err
	}
	// The path of a socket has to be short, which that of the logs need not be.
	if d.socketDir, err = os.MkdirTemp("", "csi"); err != nil {
		return d, err
	}
	socket := "unix://" + filepath.Join(d.socketDir, "csi.sock")
	// The driver would work in the Kubernetes cluster that it runs in, if any. env would take a path with "=" for a variable.
	program, err := d.processes.Start("linstor-csi", filepath.Join(c.Dir, "linstor-csi.log"),
		"env", "-u", "KUBERNETES_SERVICE_HOST", "/bin/sh", "-c", `exec "$@"`, "sh",
		c.CSIDriver, "--linstor-endpoint="+c.LinstorURL, "--csi-endpoint="+socket, "--node=acceptance")
	if err != nil {
		return d, err
	}
	if d.connection, err = grpc.NewClient(socket, grpc.WithTransportCredentials(insecure.NewCredentials())); err != nil {
		return d, err
	}
	ctx, crashed := context.WithCancelCause(ctx)
	defer crashed(nil)
	go func() { crashed(program.WaitForCrash()) }()
	ctx, cancel := within(ctx, shellTimeout)
	defer cancel()
	info, err := csi.NewIdentityClient(d.connection).GetPluginInfo(ctx, &csi.GetPluginInfoRequest{}, grpc.WaitForReady(true))
	if err != nil {
		return d, fmt.Errorf("starting CSI_DRIVER: %w", errors.Join(err, context.Cause(ctx)))
	}
	d.version = info.GetVendorVersion()
	return d, nil
}

func (d *driver) stop() {
	if d.connection != nil {
		_ = d.connection.Close()
	}
	if d.processes != nil {
		d.processes.Stop()
	}
	_ = os.RemoveAll(d.socketDir)
}

func (d *driver) attach(ctx context.Context, resource, node string) error {
	ctx, cancel := within(ctx, callTimeout)
	defer cancel()
	_, err := csi.NewControllerClient(d.connection).ControllerPublishVolume(ctx, &csi.ControllerPublishVolumeRequest{
		VolumeId: resource, NodeId: node,
		VolumeCapability: &csi.VolumeCapability{
			AccessType: &csi.VolumeCapability_Block{Block: &csi.VolumeCapability_BlockVolume{}},
			AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER},
		},
	})
	return err
}

func (d *driver) detach(ctx context.Context, resource, node string) error {
	ctx, cancel := within(ctx, callTimeout)
	defer cancel()
	_, err := csi.NewControllerClient(d.connection).ControllerUnpublishVolume(ctx, &csi.ControllerUnpublishVolumeRequest{VolumeId: resource, NodeId: node})
	return err
}
