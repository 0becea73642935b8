package evacuation

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/decant-project/decant/internal/linstor"
)

// Only what has been seen to be safe on real storage is shipped. Each function says why not, or returns "".

var oldestShippingLinstor = version.MustParseGeneric("1.33.1")

func (p *Plan) whyLinstorCannotShip() string {
	switch {
	case p.version.LessThan(oldestShippingLinstor):
		return fmt.Sprintf("upgrade LINSTOR to %s or later to ship it", oldestShippingLinstor)
	case p.storage.Encrypted():
		return "it is not shipped by a LINSTOR that is reached by HTTPS, since the controller has to call itself by HTTP"
	}
	return ""
}

func whyUnshippable(r *removal, v *volume) string {
	here := r.diskOf(v)
	if r.dead || here == nil || !v.complete(here) || v.doomed() || v.siteOf(here).Pool == nil {
		return "it can be shipped only from a live node that has an UpToDate replica"
	}
	switch pool := v.siteOf(here).Pool; {
	case !pool.Ships():
		return fmt.Sprintf("it is on %s, and only snapshots on LVM_THIN are shipped", pool.Kind)
	case !slices.Equal(here.Layers, []string{"DRBD", "STORAGE"}):
		return fmt.Sprintf("its volume has the layers %s, and only snapshots of DRBD directly on one STORAGE are shipped", strings.Join(here.Layers, ","))
	}
	return ""
}

func whyUnfit(s *linstor.Snapshot, node string) string {
	switch {
	case s.Broken:
		return "LINSTOR has flagged it as failed"
	case s.Received != "" && s.Received != linstor.LegRunning && !s.On(node).Complete:
		return "that copy was not received in full"
	}
	return ""
}
