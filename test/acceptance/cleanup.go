package acceptance

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	lapi "github.com/LINBIT/golinstor/client"
)

const cleanupTimeout = 15 * time.Minute

// restore undoes all that a run can have done, wherever it stopped. It needs to know nothing but the inventory.
func (c *cluster) restore(ctx context.Context) error {
	ctx, cancel := within(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	names := c.found.names()
	err := onEach(names, func(node string) error {
		// The host may be starting after a reset.
		return await(ctx, node, func() error {
			_, err := c.shell.runBeside(ctx, node, removeRules+stopAll+removeFiller, c.found.volumeGroup(node))
			return err
		})
	})
	err = errors.Join(err, onEach(names, func(node string) error {
		return await(ctx, "the return of "+node, func() error { return c.bringBack(ctx, node) })
	}))
	return errors.Join(err, c.removeVolumes(ctx), onEach(names, func(node string) error {
		return errors.Join(c.removeSmallPool(ctx, node), c.wipe(ctx, node))
	}))
}

// removeVolumes deletes the run's volumes, the writers' logs, and what decant or LINSTOR has made for those volumes.
func (c *cluster) removeVolumes(ctx context.Context) error {
	err := onEach(c.found.names(), func(node string) error {
		_, err := c.shell.run(ctx, node, stopAll+`rm -rf "$dir"`)
		return err
	})
	return errors.Join(err, await(ctx, "the volumes to be deleted", func() error { return c.deleteOwn(ctx) }))
}

// own tells the run's resources from any that somebody has made since it began.
var own = regexp.MustCompile(ownPattern).MatchString

// deleteOwn returns an error until it finds no resource to delete.
func (c *cluster) deleteOwn(ctx context.Context) error {
	definitions, err := c.api.definitions(ctx)
	if err != nil {
		return err
	}
	if definitions = slices.DeleteFunc(definitions, func(d lapi.ResourceDefinition) bool { return !own(d.Name) }); len(definitions) > 0 {
		err := onEach(definitions, func(d lapi.ResourceDefinition) error { return c.deleteDefinition(ctx, d.Name) })
		return errors.Join(fmt.Errorf("%s is still there", definitions[0].Name), err)
	}
	groups, groupsErr := list[lapi.ResourceGroup](ctx, c.api, "resource-groups")
	remotes, remotesErr := remoteNames(ctx, c.api)
	err = errors.Join(groupsErr, remotesErr)
	for _, group := range groups {
		if strings.HasPrefix(group.Name, groupPrefix) {
			err = errors.Join(err, c.api.delete(ctx, "resource-groups/"+group.Name))
		}
	}
	for _, name := range remotes {
		if strings.HasPrefix(name, "decant-") && !slices.Contains(c.found.Remotes, name) {
			err = errors.Join(err, c.api.delete(ctx, "remotes?remote_name="+name))
		}
	}
	return err
}

func (c *cluster) deleteDefinition(ctx context.Context, name string) error {
	path := "resource-definitions/" + name
	snapshots, err := list[snapshot](ctx, c.api, path+"/snapshots")
	for _, s := range snapshots {
		err = errors.Join(err, c.api.delete(ctx, path+"/snapshots/"+s.Name))
	}
	return errors.Join(err, c.api.delete(ctx, path))
}
