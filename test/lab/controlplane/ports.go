package controlplane

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
)

const loopback = "127.0.0.1"

// Ports come from below the range that the kernel hands out, so that no outgoing connection
// can take one between its being chosen and a program's binding it.
const firstPort, lastPort = 20000, 32000

// ports chooses TCP ports for other programs. It holds the UDP port of the same number,
// which keeps other labs from choosing that one too.
type ports struct {
	mu   sync.Mutex
	held []io.Closer
}

func (p *ports) reserve(count int) ([]netip.AddrPort, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	var addresses []netip.AddrPort
	var err error
	for _, offset := range rand.Perm(lastPort - firstPort) {
		address := netip.AddrPortFrom(netip.MustParseAddr(loopback), uint16(firstPort+offset))
		if err = p.hold(address); err != nil {
			continue
		}
		if addresses = append(addresses, address); len(addresses) == count {
			return addresses, nil
		}
	}
	return nil, fmt.Errorf("no free port from %d to %d: %w", firstPort, lastPort, err)
}

func (p *ports) hold(address netip.AddrPort) error {
	claim, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return err
	}
	probe, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		_ = claim.Close()
		return err
	}
	p.held = append(p.held, claim)
	return probe.Close()
}

func (p *ports) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, claim := range p.held {
		_ = claim.Close()
	}
	p.held = nil
}
