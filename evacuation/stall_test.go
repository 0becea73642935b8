package evacuation

import (
	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/proof"
)

var _ = ginkgo.DescribeTable("The unfinished removal of a disk", func(peerStatus string, peerProven, resumed bool) {
	// LINSTOR 1.33.3 leaves these flags when the satellite fails its part.
	stuck := &linstor.Replica{Node: "n1", Flags: []string{"DISKLESS", "DISK_REMOVE_REQUESTED", "DISK_REMOVING", "DRBD_DISKLESS"}}
	v := &volume{
		Definition: &linstor.Definition{}, record: ledger.Volume{Wanted: 2}, replicas: []*linstor.Replica{stuck, {Node: "n2"}},
		hosts: map[string]*host{"n1": {Node: &linstor.Node{Status: "ONLINE"}}, "n2": {Node: &linstor.Node{Status: peerStatus}}},
	}
	if peerProven {
		v.verdict = proof.Verdict{Proven: v.replicas[1:]}
	}
	Expect(new(Plan).stalled(v) == stuck).To(Equal(resumed))
},
	ginkgo.Entry("is resumed", "ONLINE", true, true),
	ginkgo.Entry("is not resumed while a peer is offline, since LINSTOR would not go on", "OFFLINE", true, false),
	ginkgo.Entry("is not resumed while no other replica is proven", "ONLINE", false, false),
)
