package state

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/ledger"
	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/proof"
)

var _ = DescribeTable("The unfinished removal of a disk", func(peerStatus string, peerProven, resumed bool) {
	// LINSTOR 1.33.3 leaves these flags when the satellite fails its part.
	stuck := &linstor.Replica{Node: "n1", Flags: []string{"DISKLESS", "DISK_REMOVE_REQUESTED", "DISK_REMOVING", "DRBD_DISKLESS"}}
	v := &Volume{
		Definition: &linstor.Definition{}, Record: ledger.Volume{Wanted: 2}, Replicas: []*linstor.Replica{stuck, {Node: "n2"}},
		Hosts: map[string]*Host{"n1": {Node: &linstor.Node{Status: "ONLINE"}}, "n2": {Node: &linstor.Node{Status: peerStatus}}},
	}
	if peerProven {
		v.Verdict = proof.Verdict{Proven: v.Replicas[1:]}
	}
	Expect(new(Snapshot).Stalled(v) == stuck).To(Equal(resumed))
},
	Entry("is resumed", "ONLINE", true, true),
	Entry("is not resumed while a peer is offline, since LINSTOR would not go on", "OFFLINE", true, false),
	Entry("is not resumed while no other replica is proven", "ONLINE", false, false),
)
